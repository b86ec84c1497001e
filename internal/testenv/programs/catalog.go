package programs

import "fmt"

const (
	defaultKubernetesVersion = "1.34.3"
	helmVersion              = "4.2.0"
	prometheusVersion        = "2.34.0"
	etcdVersion              = "3.6.17"
	// conda-forge has no newer etcd.
	condaEtcdVersion = "3.4.16"
)

// hosts are where releases are published.
type hosts struct{ kubernetes, github, helm string }

var makers = hosts{kubernetes: "https://dl.k8s.io", github: "https://github.com", helm: "https://get.helm.sh"}

// program says where one program can be had.
type program struct {
	name string
	// versionArgs make it print its Kubernetes version. Others have none.
	versionArgs []string
	// conda is zero for a program that conda-forge lacks.
	conda condaPackage
	// debian stands in for conda.
	debian  debianPackage
	release release
}

func (f finder) describe(name, kubernetesVersion string) (program, error) {
	p := program{name: name}
	platform := f.goos + "-" + f.goarch
	switch name {
	case "kube-apiserver", "kube-controller-manager":
		p.versionArgs = []string{"--version"}
		p.conda = condaPackage{"kubernetes-server", kubernetesVersion}
		p.release = f.kubernetesRelease(name, kubernetesVersion)
		if f.goos != "linux" {
			p.release.unavailable = "Kubernetes publishes no " + name + " for macOS or any other system but Linux"
		}
	case "kubectl":
		p.versionArgs = []string{"version", "--client"}
		p.conda = condaPackage{"kubernetes-client", kubernetesVersion}
		p.release = f.kubernetesRelease(name, kubernetesVersion)
	case "etcd":
		base := f.hosts.github + "/etcd-io/etcd/releases/download/v" + etcdVersion
		format := tarball
		if f.goos != "linux" {
			format = zipFile
		}
		p.conda = condaPackage{"etcd", condaEtcdVersion}
		p.release = release{
			id:        "etcd-" + etcdVersion,
			url:       fmt.Sprintf("%s/etcd-v%s-%s%s", base, etcdVersion, platform, format),
			checksums: base + "/SHA256SUMS",
			format:    format,
			programs:  []string{"etcd"},
		}
	case "helm":
		url := fmt.Sprintf("%s/helm-v%s-%s%s", f.hosts.helm, helmVersion, platform, tarball)
		p.conda = condaPackage{"kubernetes-helm", helmVersion}
		p.release = release{
			id:        "helm-" + helmVersion,
			url:       url,
			checksums: url + ".sha256sum",
			format:    tarball,
			programs:  []string{"helm"},
		}
	case "prometheus", "promtool":
		base := f.hosts.github + "/prometheus/prometheus/releases/download/v" + prometheusVersion
		// conda-forge's package holds the server alone.
		if name == "prometheus" {
			p.conda = condaPackage{"prometheus", prometheusVersion}
		} else {
			p.debian = "prometheus"
		}
		p.release = release{
			id:        "prometheus-" + prometheusVersion,
			url:       fmt.Sprintf("%s/prometheus-%s.%s%s", base, prometheusVersion, platform, tarball),
			checksums: base + "/sha256sums.txt",
			format:    tarball,
			programs:  []string{"prometheus", "promtool"},
		}
	default:
		return program{}, fmt.Errorf("no source is known for a program named %q", name)
	}
	return p, nil
}

func (f finder) kubernetesRelease(name, version string) release {
	url := fmt.Sprintf("%s/release/v%s/bin/%s/%s/%s", f.hosts.kubernetes, version, f.goos, f.goarch, name)
	return release{id: name + "-" + version, url: url, checksums: url + ".sha256", format: bare, programs: []string{name}}
}
