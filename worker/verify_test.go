package worker_test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/worker"
)

// The vector was made with node:crypto, so it cannot share a bug with this code.
func TestSignedOrderMatchesVector(t *testing.T) {
	var v struct {
		Seed      []byte
		PublicKey string `json:"public_key"`
		Lease     api.Lease
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/signed-order.json")), &v); err != nil {
		t.Fatal(err)
	}
	order, keys := v.Lease.WorkOrder, signing.Keys{ed25519.NewKeyFromSeed(v.Seed)}
	if hash, signature := kernel.OrderHash(order), must(keys.SignOrder(canon.Bytes(order))); hash != v.Lease.WorkOrderHash || signature != v.Lease.Signature {
		t.Errorf("the server's hash %s and signature %s differ from the vector", hash, signature)
	}
	expect := worker.Expect{Keys: []string{v.PublicKey}, Audience: "workload:payer", Kind: api.EffectOrder, Nonce: "n1"}
	inTime := order.NotAfter.Add(-time.Microsecond)
	if got, err := worker.Verify(v.Lease, expect, inTime); err != nil || kernel.OrderHash(got) != v.Lease.WorkOrderHash {
		t.Errorf("in time: %+v, %v", got, err)
	}
	if _, err := worker.Verify(v.Lease, expect, order.NotAfter); !errors.Is(err, worker.ErrExpired) {
		t.Errorf("at the deadline: %v", err)
	}
	expect.Kind = api.ReadOrder
	if _, err := worker.Verify(v.Lease, expect, inTime); err == nil {
		t.Error("an effect order was accepted as a read order")
	}
}
