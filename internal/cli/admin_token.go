package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) adminTokenCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "admin-token",
		Short: "Replace the admin token",
		Long: `Create a new token for person:admin and write it to the data folder. The old token stops working
immediately. This command opens the database directly, so it needs no token.`,
	}
	return a.runWithDatabase(c, func(ctx context.Context, db *store.Store, _ []string) error {
		if err := osfile.MkdirAll(a.data); err != nil {
			return err
		}
		if err := server.ReplaceAdminToken(ctx, db, a.data); err != nil {
			return err
		}
		a.out.Line("The new admin token is in %s. The old one no longer works.", filepath.Join(a.data, server.AdminTokenFile))
		return nil
	})
}
