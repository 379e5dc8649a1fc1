package cli

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) signingKeyFlag(c *cobra.Command) {
	c.PersistentFlags().Var(nonEmpty(&a.signingKey), "signing-key",
		"the signing key `file`, if it is not the data folder's "+server.SigningKeyFile)
}

func (a *app) keyFile() string { return server.KeyFile(a.data, a.signingKey) }

func (a *app) readKeys() (signing.Keys, error) {
	keys, err := server.ReadKeys(a.keyFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = withHint(err, "The first `doorsill serve` creates it. Select another with --data or --signing-key.")
	}
	return keys, err
}

func (a *app) keysCommand() *cobra.Command {
	c := commandGroup("keys", "Manage the keys that sign work orders and the record",
		a.keysListCommand(), a.keysRotateCommand(), a.keysAdoptCommand())
	a.signingKeyFlag(c)
	return c
}

func (a *app) keysListCommand() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "Print the public keys, starting with the one in use"}
	a.dataFlag(c)
	return a.setRun(c, func(context.Context, []string) error {
		keys, err := a.readKeys()
		for _, public := range keys.Public() {
			a.out.Unwrapped("%s", public)
		}
		return err
	})
}

func (a *app) keysRotateCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "rotate",
		Short: "Add a new signing key, and print its public key",
		Long: `Add a new key at the start of the key file, and print its public key. A server signs with it after
its next reload or restart.`,
	}
	a.dataFlag(c)
	return a.setRun(c, func(context.Context, []string) error {
		keys, err := a.readKeys()
		if err != nil {
			return err
		}
		keys = keys.Rotated()
		if err := server.WriteKeys(a.keyFile(), keys); err != nil {
			return err
		}
		a.showNewKey(keys, "Send SIGHUP to each server, or restart it. It then signs with the new key.")
		return nil
	})
}

func (a *app) keysAdoptCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "adopt",
		Short: "Replace a lost signing key",
		Long: `Make the database accept a key file that has none of the keys that it knows, and print the public
key of the new signing key. The file is created if it does not exist. The new key signs the record
as it is now, and the adoption is recorded.`,
	}
	return a.runWithDatabase(c, func(ctx context.Context, db *store.Store, _ []string) error {
		keys, err := a.readKeys()
		if errors.Is(err, fs.ErrNotExist) {
			keys = keys.Rotated()
			if err := osfile.MkdirAll(filepath.Dir(a.keyFile())); err != nil {
				return err
			}
			err = server.WriteKeys(a.keyFile(), keys)
		}
		if err != nil {
			return err
		}
		if err := keys.Register(ctx, db, true); err != nil {
			return err
		}
		replaced, err := keys.Unlock(ctx, db, true)
		if err != nil {
			return err
		}
		if replaced {
			a.errOut.Line("The data key was lost with the old key. Erased intents are no longer recognised as " +
				"duplicates, the spending of erased intents and reads is forgotten, and secrets stored in intents can " +
				"no longer be sent or restored.")
		}
		a.showNewKey(keys, "Start each server, or send it SIGHUP if it is running.")
		return nil
	})
}

func (a *app) showNewKey(keys signing.Keys, last string) {
	a.out.Unwrapped("%s", keys.Public()[0])
	a.errOut.Line("Now, in this order:")
	a.errOut.Line("1. Restart each worker with this key added to its old ones. A worker exits if an order is signed by " +
		"an unknown key.")
	a.errOut.Line("2. Copy %s to every replica, and to your backup.", a.keyFile())
	a.errOut.Line("3. %s", last)
}
