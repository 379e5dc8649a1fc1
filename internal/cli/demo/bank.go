package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// ServeBank runs only the example ERP and bank, until ctx ends.
func ServeBank(ctx context.Context, out io.Writer, addr string) error {
	t, err := startBank(ctx, addr)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "The example ERP and bank are at %s, with these invoices:\n\n", t.url)
	listInvoices(out, t.ERP.Invoices())
	fmt.Fprintf(out, "\nSee what has been paid: curl %s/ledger\nCtrl-C stops them.\n", t.url)
	<-ctx.Done()
	return t.server.Close()
}

// bankServer is the HTTP server of the ERP and the bank.
type bankServer struct {
	*treasury.Treasury
	url    string
	server *http.Server
}

func startBank(ctx context.Context, addr string) (*bankServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot start the example bank: %w", err)
	}
	t := treasury.New()
	server := &http.Server{Handler: t}
	go func() { _ = server.Serve(listener) }()
	return &bankServer{t, "http://" + listener.Addr().String(), server}, nil
}

func listInvoices(out io.Writer, invoices []treasury.Invoice) {
	for _, i := range invoices {
		fmt.Fprintf(out, "  %s  %12s to %s\n", i.ID, i.Amount, i.Beneficiary)
	}
}
