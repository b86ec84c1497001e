package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) recordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record CLUSTER (KIND/[NAMESPACE/]NAME --uid UID | -f FILE)",
		Short: "Record that the system created an object, which then goes with the cluster",
		Long:  "Record that the system created an object, with or without a marker. The object has to be live under that name and UID. It is safe to repeat.",
		Example: `  inventoryd record dev configmap/team-a/settings --uid 0b4e2a52-6c1d-4f0e-9d57-3a8f1c2e7b90
  kubectl create -f settings.yaml -o json | inventoryd record dev -f -`,
		Args: cobra.MaximumNArgs(2),
	}
	var one wire.Record
	var group, namespace *string
	var file string
	flags := cmd.Flags()
	flags.Var(once(&one.UID), "uid", "the object's UID")
	flags.Var(onceOrEmpty(&group), "group", "the kind's API group, if the kind alone is ambiguous")
	flags.Var(onceOrEmpty(&namespace), "object-namespace", "the object's namespace")
	flags.VarP(once(&file), "filename", "f", "objects as the API server returned them, in JSON or YAML; - is the standard input")
	return a.onCluster(cmd, func(r *request, key model.Key, args []string) error {
		one.Group, one.Namespace = ptr.Deref(group, ""), ptr.Deref(namespace, "")
		if (file == "") == (len(args) == 0) || (file != "" && one != wire.Record{}) {
			return usage("record needs either KIND/NAME and --uid, or -f")
		} else if file != "" {
			return r.recordFile(key, file)
		}
		ref, err := parseObject(args[0])
		if err != nil || ref.UID != "" || one.UID == "" {
			return usage("record needs KIND/NAME and --uid: a name alone could come to mean another object")
		}
		one.Kind, one.Name = ref.Kind, ref.Name
		if ref.Namespace != "" && setOnce(&one.Namespace, ref.Namespace) != nil {
			return usage("%s is not in the namespace %s", ref, one.Namespace)
		}
		recorded, err := r.Record(r.ctx, key, one)
		if err != nil {
			return err
		}
		return r.out.Object(recorded)
	})
}

func (r *request) recordFile(key model.Key, path string) error {
	in := r.cmd.InOrStdin()
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	objects, err := readRecords(in)
	if err != nil {
		return usage("read %s: %w", path, err)
	}
	var list wire.List[wire.Object]
	for i, o := range objects {
		recorded, err := r.Record(r.ctx, key, o)
		if err != nil {
			return fmt.Errorf("%w (%d of %d were recorded)", err, i, len(objects))
		}
		list.Items = append(list.Items, *recorded)
	}
	return r.out.Objects(&list, false)
}

// readRecords takes only the identity from each object, so no body is sent on.
func readRecords(in io.Reader) (records []wire.Record, _ error) {
	for decoder := yaml.NewYAMLOrJSONDecoder(in, 4096); ; {
		var document struct {
			metav1.PartialObjectMetadata
			Items []metav1.PartialObjectMetadata `json:"items"`
		}
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && len(records) == 0:
			return nil, errors.New("it holds no object")
		case errors.Is(err, io.EOF):
			return records, nil
		case err != nil:
			return nil, err
		case document.Items == nil && document.Kind != "":
			document.Items = append(document.Items, document.PartialObjectMetadata)
		}
		for _, o := range document.Items {
			if o.UID == "" {
				return nil, fmt.Errorf("%s/%s has no UID: pass what the API server returned, not the manifest", o.Kind, o.Name)
			}
			records = append(records, wire.Record{UID: string(o.UID), APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
		}
	}
}
