package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store/atomicfile"
)

// saveFlags say how scan --clean keeps what it deletes.
type saveFlags struct {
	path    string
	secrets bool
}

func (f *saveFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "save-to", "", "the new file in which --clean keeps what it deletes; the default is inventoryd-deleted-TIME.yaml, here")
	flags.BoolVar(&f.secrets, "save-secrets", false, "with --clean, keep Secrets in that file too, in the clear")
}

// save comes before the first DELETE.
func (f *saveFlags) save(ctx context.Context, cleaning *scan.Cleaning, out show.Printer) error {
	all, err := cleaning.Manifests(ctx)
	if err != nil {
		return fmt.Errorf("%w; nothing was deleted", err)
	}
	manifests := slices.DeleteFunc(slices.Clone(all), func(m undo.Manifest) bool { return m.GroupKind() == model.Secret && !f.secrets })
	path, err := f.write(undo.Prepare(manifests).Objects())
	if err != nil {
		return fmt.Errorf("save what is to be deleted: %w; nothing was deleted, so choose another place with --save-to", err)
	}
	out.Remark("What is about to be deleted is saved. To put it back: kubectl apply -f %s", path)
	if left := len(all) - len(manifests); left > 0 {
		out.Remark("Secrets are left out of that file (%d of them). --save-secrets would keep them.", left)
	}
	return nil
}

func (f *saveFlags) write(objects []map[string]any) (path string, err error) {
	path, err = filepath.Abs(cmp.Or(f.path, "inventoryd-deleted-"+time.Now().UTC().Format("20060102-150405.000")+".yaml"))
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	err = cmp.Or(show.Printer{Out: file, Format: show.YAML}.Manifests(objects), file.Sync(), file.Close(), atomicfile.Sync(filepath.Dir(path)))
	if err != nil {
		_ = os.Remove(path) // a part would pass for the whole
	}
	return path, err
}
