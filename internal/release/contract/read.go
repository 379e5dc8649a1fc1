package contract

import (
	"errors"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// FetchResult is the result of a read action.
type FetchResult struct {
	Data any
	// Answer is the target's last answer, usable or not, or nil if none came.
	Answer canon.Object
	// CutOff is the reason why the data was truncated, or "" if it is complete.
	CutOff string
	// Secrets lists the credentials that the answers contained, even if the read failed.
	Secrets []string
}

// FetchReader is the [Reader] for the call of an action that only reads.
type FetchReader struct {
	*fetchReader
	contract *Contract
}

// Fetch returns the reader for the call of an action that only reads.
func (c *Contract) Fetch(vars expr.Vars) FetchReader {
	return FetchReader{c.Execute.fetch.start(vars, &callLog{}), c}
}

// Result returns the data that was read.
func (r FetchReader) Result() (FetchResult, error) {
	f := FetchResult{Secrets: r.log.secrets}
	got, err := r.usableResult()
	if m, is := errors.AsType[fixtureResult](err); is {
		f.Data = m.Returns
		return f, nil
	}
	f.Answer, _ = got.vars["result"].(canon.Object)
	if err == nil {
		f.CutOff = got.cutOff
		f.Data, err = r.contract.renderReturns(got.vars, got.data)
	}
	return f, err
}

// compileRead compiles the parts that are specific to a read. The scope sending has only the bound facts, and the scope
// read has all of them.
func (c compiler) compileRead(n *yamlfile.Node, sending, read *expr.Scope) {
	for _, key := range changeFields {
		field := n.Get(key)
		isEmpty := key == "readback" && field.Scalar() == "none" || canon.Text(field.Value()) == "{}"
		if field.Exists() && !isEmpty {
			field.Errorf("does not apply to a read, which changes nothing; remove it, or change the effect")
		}
		field.OmitFromCanonical()
	}
	fetch := c.compileFetch(n.Require("execute", "give the call that reads"), sending)
	fetch.partial = n.Get("partial").Bool()
	if fetch.partial && fetch.scans {
		n.Get("partial").Errorf("cannot be combined with pages, because a listing must be read in full; remove one of them")
	}
	c.Execute = &Effect{call: fetch.call, fetch: fetch}
	c.returns = read.With(fetch.vars()).Template(n.Get("returns"), nil)
}
