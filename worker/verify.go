package worker

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// OrderType is the typ header of a work order's JWS. It prevents anything else that the same key signs from being
// accepted as a work order.
const OrderType = "doorsill-work-order+jws"

// ErrExpired means that an order is authentic, but its deadline has passed.
var ErrExpired = errors.New("the work order is past its not_after")

// Expect holds the values that an order must match.
type Expect struct {
	// Keys are the server's public keys, as printed by `doorsill keys list`.
	Keys []string
	// Audience is this worker's id. Kind and Nonce are the values that it sent in its claim.
	Audience, Kind, Nonce string
}

func parsePublicKey(text string) (ed25519.PublicKey, error) {
	key, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%.60q is not a public key; doorsill keys list prints them", text)
	}
	return key, nil
}

// Verify checks a lease's signature, hash, audience, kind, nonce and deadline, and returns the signed order. Act only
// on that order, never on lease.WorkOrder, which is an unverified copy.
func Verify(lease api.Lease, expect Expect, now time.Time) (order api.WorkOrder, err error) {
	payload, err := verifySignature(lease.Signature, expect.Keys)
	if err == nil {
		err = json.Unmarshal(payload, &order)
	}
	switch {
	case err != nil:
		return api.WorkOrder{}, fmt.Errorf("the work order's signature: %w", err)
	case canon.Digest("work-order", json.RawMessage(payload)) != lease.WorkOrderHash:
		return api.WorkOrder{}, errors.New("the work order does not match its hash")
	case order.Audience != expect.Audience:
		return api.WorkOrder{}, fmt.Errorf("the work order is for %s, not for %s", order.Audience, expect.Audience)
	case order.Kind != expect.Kind || order.Nonce != expect.Nonce:
		return api.WorkOrder{}, errors.New("the work order was issued for another claim")
	case !now.Before(order.NotAfter):
		return api.WorkOrder{}, ErrExpired
	}
	return order, nil
}

func verifySignature(signature string, keys []string) ([]byte, error) {
	jws, err := jose.ParseSignedCompact(signature, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return nil, err
	}
	header := jws.Signatures[0].Protected
	if header.ExtraHeaders[jose.HeaderType] != OrderType {
		return nil, errors.New("the JWS type is not " + OrderType)
	}
	if !slices.Contains(keys, header.KeyID) {
		return nil, fmt.Errorf("signed with the key %.60q, which this worker was not given", header.KeyID)
	}
	key, err := parsePublicKey(header.KeyID)
	if err != nil {
		return nil, err
	}
	return jws.Verify(key)
}
