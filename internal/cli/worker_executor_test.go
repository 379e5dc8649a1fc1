package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/api"
)

func TestOrderExecutorRejectsOrdersForOtherConnectors(t *testing.T) {
	var calls atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer target.Close()
	a := &app{config: filepath.Join(t.TempDir(), configFile)}
	text := fmt.Sprintf("version: 1\nconnectors:\n  bank: {worker: true, http: {url: %q}}\n  erp: {worker: true, http: "+
		"{url: %[1]q}}\n", target.URL)
	if err := os.WriteFile(a.config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := a.loadReleaseAs(true)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	served, err := newOrderExecutor(r, []string{"bank"})
	if err != nil {
		t.Fatal(err)
	}
	here := served["bank"].Destination
	for _, c := range []struct {
		kind, connector, destination, request string
		sent                                  bool
	}{
		{api.EffectOrder, "bank", here, `{"delete":"/a"}`, true},
		{api.ReadOrder, "bank", here, `{"get":"/a"}`, true},
		{api.ReadOrder, "bank", here, `{"post":"/search","json":{"q":"${{"}}`, true},
		{api.ReadOrder, "bank", here, `{"delete":"/a"}`, false},
		{api.EffectOrder, "erp", here, `{"delete":"/a"}`, false},
		{api.EffectOrder, "bank", "sha256:other", `{"delete":"/a"}`, false},
		{api.EffectOrder, "bank", here, `[]`, false},
	} {
		got := served.execute(t.Context(),
			api.WorkOrder{Kind: c.kind, Connector: c.connector, Destination: c.destination, Request: []byte(c.request)})
		if n := calls.Swap(0); (n == 1) != c.sent || (got.Delivery == api.DeliveryNotSent) == c.sent {
			t.Errorf("%v: %d calls, and %+v", c, n, got)
		}
	}
}
