package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// directAgent calls the bank itself. Like most tool loops, it trusts a success reply and retries after a timeout.
type directAgent struct{ *agentRun }

func (d directAgent) pay(o treasury.Order) {
	const tries = 3
	for try := 1; try <= tries; try++ {
		if err := d.send(o); !errors.Is(err, context.DeadlineExceeded) {
			d.check(err)
			d.paid = true
			d.note("paid, on attempt %d", try)
			return
		}
	}
	d.note("not paid, after %d timeouts", tries)
}

func (d directAgent) send(o treasury.Order) error {
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url+"/payments", bytes.NewReader(canon.Encode(o)))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return fmt.Errorf("the bank answered %s", response.Status)
	}
	return nil
}
