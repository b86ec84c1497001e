package cli

import (
	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/model"
)

func (a *app) receiptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipt CLUSTER",
		Short: "Show what a removal deleted, and what it left and why",
		Example: `  inventoryd receipt dev
  inventoryd receipt dev --incarnation 1 --outcome kept`,
	}
	filter, showGone := filterFlags(cmd, "getReceipt"), showGoneFlag(cmd)
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		r.out.ShowGone = *showGone || filter.Outcome != "" || filter.Name != ""
		receipt, err := r.Receipt(r.ctx, key, *filter)
		if err != nil {
			return err
		}
		if err := checkKind(r, filter, &receipt.List); err != nil {
			return err
		}
		return r.out.Receipt(receipt)
	})
}
