package auth

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// DelegateToRemoteAgent delegates from a grant on the terms that a contract gives. Unless those have a depth, the borrower can delegate no further.
func (a *Service) DelegateToRemoteAgent(ctx context.Context, parent string, terms any) (string, error) {
	asked := api.NewGrant{Terms: api.Terms{Depth: new(0)}}
	if err := canon.Decode(canon.Bytes(terms), &asked); err != nil {
		return "", fmt.Errorf("the terms of the grant to lend cannot be read: %w", err)
	} else if asked.TTL <= 0 || len(asked.Actions) == 0 {
		return "", errors.New("the grant to lend needs actions and a ttl")
	}
	var lender *kernel.Grant
	var made api.Credential
	err := a.store.Read(ctx, func(tx *store.Tx) error { lender = tx.Grant(parent); return nil })
	if err == nil {
		made, err = a.Delegate(ctx, lender, asked)
	}
	if _, denied := errors.AsType[*kernel.Denial](err); err != nil && !denied { // agents read this error
		a.log.Error("a grant could not be lent", "error", err)
		return "", errors.New("the grant to lend could not be recorded")
	}
	return made.Token, err
}
