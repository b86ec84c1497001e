// Command demo shows one removal, and its undo, on a control plane of its own. Its argument is
// the inventoryd binary.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func main() {
	page := flag.Bool("ui", false, "leave the web page open at the end, until Ctrl-C")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: demo [-ui] PATH-OF-INVENTORYD")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, flag.Arg(0), *page)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// demo stops at its first error: each step does nothing once err is set.
type demo struct {
	ctx                      context.Context
	binary, data, kubeconfig string
	conn                     *kube.Conn
	catalog                  *kube.Catalog
	err                      error
}

func run(ctx context.Context, binary string, page bool) error {
	d := &demo{ctx: ctx, binary: binary}
	d.say("Starting etcd, kube-apiserver, kube-controller-manager and inventoryd, on loopback")
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer plane.Stop()
	d.conn, err = kube.Connect(plane.Config)
	if err != nil {
		return err
	}
	webhook, err := controlplane.FreeAddress()
	if err != nil {
		return err
	}
	d.data, d.kubeconfig = filepath.Join(plane.Dir, "data"), plane.Kubeconfig
	var log strings.Builder
	daemon := exec.Command(binary, "serve", "--kubeconfig", plane.Kubeconfig, "--data-dir", d.data, "--namespace", world.Home,
		"--webhook-listen", webhook, "--webhook-url", "https://"+webhook)
	daemon.Stderr = &log
	exited, err := controlplane.StartChild(daemon)
	if err != nil {
		return err
	}
	d.tell()
	if page {
		d.showPage()
	}
	_ = daemon.Process.Kill() // it may have ended by itself, and the log then says why
	<-exited
	if d.err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe daemon's log:\n%s", d.err, &log)
	}
	return d.err
}

func (d *demo) tell() {
	anchor, tc := world.ConfigMap(world.Home, "dev"), world.TrackedCluster(world.Home, "dev").With("spec: {removal: {protect: true}}")
	marker := fmt.Sprintf("metadata: {labels: {%s: dev}}", world.Marker)
	d.say("Tracking the cluster dev, which lives as long as its anchor, the protected ConfigMap %s/dev", world.Home)
	d.create(world.Stranger, anchor, tc)
	d.awaitPhase(tc, model.Active)

	d.say("Its system creates two PriorityClasses, a Deployment and two namespaces, and takes over coredns")
	ours := []*world.Object{
		world.PriorityClass("dev-high", 1000), world.PriorityClass("dev-low", 10),
		world.Namespace("dev-system"), world.Deployment("dev-system", "agent", 1),
	}
	shared, settings, coredns := world.Namespace("team-a"), world.ConfigMap("team-a", "settings"), world.ConfigMap("kube-system", "coredns")
	for _, o := range append(ours, shared, settings) {
		d.create(world.Manager, o.With("%s", marker))
	}
	d.create(world.Stranger, coredns)
	d.try("take over coredns", func() error {
		_, err := d.resource(coredns).Update(d.ctx, coredns.With("%s", marker).Unstructured, metav1.UpdateOptions{FieldManager: world.Manager})
		return err
	})

	d.say("It also creates a claim that the anchor owns, and a Deployment that Argo CD then takes over")
	claim, shop := world.Claim(world.Home, "data"), world.Deployment("team-a", "shop", 0).With("%s", marker)
	d.try("read the anchor", func() error {
		live, err := d.resource(anchor).Get(d.ctx, anchor.GetName(), metav1.GetOptions{})
		if err == nil {
			claim = claim.With("%s", marker).OwnedBy(&world.Object{Unstructured: live})
		}
		return err
	})
	d.create(world.Manager, claim, shop)
	d.try("hand shop over", func() error {
		tracked := shop.With(`metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:apps/Deployment:team-a/shop"}}`)
		_, err := d.resource(shop).Apply(d.ctx, shop.GetName(), tracked.Unstructured, metav1.ApplyOptions{FieldManager: "argocd-controller", Force: true})
		return err
	})

	d.say("Someone else creates a PriorityClass of their own, and puts a Secret in team-a")
	bystanders := []*world.Object{world.PriorityClass("bystander", 500), world.Make("v1", "Secret", "team-a", "billing")}
	d.create(world.Stranger, bystanders...)

	d.say("The cluster goes")
	d.command("remove", "dev", "--now", "--yes")
	d.awaitPhase(tc, model.Removed)
	d.command("receipt", "dev")

	d.say("Asking the API server itself")
	d.try("wait for the anchor to go", func() error {
		if _, err := d.resource(anchor).Get(d.ctx, anchor.GetName(), metav1.GetOptions{}); !kube.Absent(err) {
			return cmp.Or(err, errors.New("it is still there"))
		}
		return nil
	})
	d.expect("gone", append(ours, settings, anchor))
	d.expect("there", append(bystanders, shared, coredns, shop, claim))

	d.say("It was the wrong cluster")
	d.command("undo", "dev", "--yes")
	d.expect("there", append(ours, settings, anchor))
}

// showPage returns once it is interrupted, which is how it is meant to end.
func (d *demo) showPage() {
	if d.err != nil {
		return
	}
	d.say("The cluster's page stays open until Ctrl-C")
	d.command("ui", "dev")
	if d.ctx.Err() != nil {
		d.err = nil
	}
}

func (d *demo) say(format string, args ...any) {
	if d.err == nil {
		fmt.Printf("\n== "+format+"\n", args...)
	}
}

// try repeats a step until it works, since a new daemon, CRD or namespace needs a moment.
func (d *demo) try(what string, step func() error) {
	if d.err != nil {
		return
	}
	var last error
	err := wait.PollUntilContextTimeout(d.ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = step()
		return last == nil, nil
	})
	d.err = d.ctx.Err()
	if d.err == nil && err != nil {
		d.err = fmt.Errorf("%s: %w", what, last)
	}
}

func kindOf(o *world.Object) model.GroupKind {
	return model.GroupKind(o.GroupVersionKind().GroupKind())
}

func (d *demo) resource(o *world.Object) dynamic.ResourceInterface {
	return d.conn.Dynamic.Resource(kube.GVR(d.catalog.Kind(kindOf(o)))).Namespace(o.GetNamespace())
}

func (d *demo) create(manager string, objects ...*world.Object) {
	for _, o := range objects {
		d.try("create "+o.String(), func() (err error) {
			if d.catalog.Kind(kindOf(o)) == nil {
				d.catalog, err = d.conn.Discover(d.ctx, nil)
				return fmt.Errorf("its kind is not served yet (%w)", err)
			}
			_, err = d.resource(o).Create(d.ctx, o.Unstructured, metav1.CreateOptions{FieldManager: manager})
			return err
		})
	}
}

func (d *demo) awaitPhase(tc *world.Object, phase model.Phase) {
	d.try("wait for "+string(phase), func() error {
		live, err := d.resource(tc).Get(d.ctx, tc.GetName(), metav1.GetOptions{})
		if err == nil && (&world.Object{Unstructured: live}).Field("status", "phase") != string(phase) {
			err = fmt.Errorf("the status is %v", live.Object["status"])
		}
		return err
	})
}

func (d *demo) command(args ...string) {
	if d.err == nil {
		fmt.Printf("\n$ inventoryd %s\n", strings.Join(args, " "))
		cmd := exec.CommandContext(d.ctx, d.binary, append(args, "--data-dir", d.data, "--namespace", world.Home, "--kubeconfig", d.kubeconfig)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		d.err = cmd.Run()
	}
}

func (d *demo) expect(want string, objects []*world.Object) {
	for _, o := range objects {
		if d.err != nil {
			return
		}
		live, err := d.resource(o).Get(d.ctx, o.GetName(), metav1.GetOptions{})
		state := "there"
		switch {
		case kube.Absent(err):
			state = "gone"
		case err != nil:
			state = err.Error()
		case live.GetDeletionTimestamp() != nil:
			state = "terminating"
		}
		fmt.Printf("%-6s %s\n", state, kindOf(o).Named(o.GetNamespace(), o.GetName()))
		if state != want {
			d.err = fmt.Errorf("%s should be %s", o, want)
		}
	}
}
