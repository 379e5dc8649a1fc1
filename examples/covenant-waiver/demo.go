package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
)

// demo acts as the people in the case, and starts and kills the runtimes.
type demo struct {
	ctx       context.Context
	out       io.Writer
	loans     *loans
	agentDoor string
	admin     client.Operator

	reasoner client.Agent
	runtime  *exec.Cmd
	output   *bufio.Scanner
}

func (d *demo) printf(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) run() error {
	for _, step := range []func() error{d.open, d.readDocuments, d.analyse, d.approve, d.replaceRuntime, d.printAccount} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) open() error {
	if _, err := d.admin.PutCase(d.ctx, caseID, api.CaseUpdate{Status: "open", Data: []byte(`{"facility": "FAC-7"}`)}); err != nil {
		return err
	}
	grant, err := d.admin.IssueGrant(d.ctx, api.NewGrant{TTL: api.Duration(time.Hour), Terms: api.Terms{
		Requestor: "person:banker", Agent: "agent:reasoner", Actions: []string{"*"}, Case: caseID, Purposes: []string{purpose}, Clearance: api.Restricted,
	}})
	d.reasoner = client.Agent{URL: d.agentDoor, Token: grant.Token}
	d.printf("FAC-7 has broken its leverage covenant, and the case %s is open.", caseID)
	return err
}

// readDocuments routes the reading to the cheapest runtime that may see a borrower's accounts.
func (d *demo) readDocuments() error {
	for id, offer := range map[string]api.Registration{
		"agent:hosted": {Capabilities: []string{"extract"}, Clearance: api.Internal, Cost: "1"},
		"agent:local":  {Capabilities: []string{"extract"}, Clearance: api.Restricted, Cost: "3"},
	} {
		if _, err := d.admin.RegisterRuntime(d.ctx, id, offer); err != nil {
			return err
		}
	}
	route, err := d.reasoner.Route(d.ctx, api.NewRoute{
		Needs: api.Needs{Capabilities: []string{"extract"}, Class: api.Restricted}, Grant: api.NewGrant{Terms: api.Terms{Actions: []string{"certificate.read"}}},
	})
	if err != nil {
		return err
	}
	read := api.Proposal{Action: "certificate.read", Args: []byte(`{"facility": "FAC-7"}`), Case: caseID, Purpose: purpose}
	decision, err := caller.MCP(d.ctx, client.Agent{URL: d.agentDoor, Token: route.Grant.Token}, read, time.Minute)
	if err != nil {
		return err
	}
	d.printf("The certificate is restricted, so %s reads it, over MCP: %s.", route.Runtime.ID, decision.Decision)
	return d.promote("financials", decision.Candidate)
}

func (d *demo) promote(kind, from string) error {
	_, err := d.admin.AddClaim(d.ctx, caseID, api.NewClaim{ID: kind + "-1", Kind: kind, From: from, Purposes: []string{purpose}, ValidUntil: time.Now().Add(time.Hour)})
	d.printf("A caseworker promotes that to a claim of the kind %s.", kind)
	return err
}

func (d *demo) analyse() error {
	if err := d.start(api.Anthropic, "doorsill_read_case"); err != nil {
		return err
	}
	file, err := d.admin.Case(d.ctx, caseID)
	if err != nil {
		return err
	}
	d.printf("The specialist, over A2A and with a grant of 60 seconds, answers %s", file.Effects[0].Result)
	return d.promote("risk-opinion", file.Outputs[0].ID)
}

func (d *demo) approve() error {
	if err := d.awaitOutput("awaiting_approval"); err != nil {
		return err
	}
	officer, err := d.admin.EnrolPerson(d.ctx, api.Person{ID: "person:officer", Roles: []string{"credit-officer"}})
	if err != nil {
		return err
	}
	file, err := d.admin.Case(d.ctx, caseID)
	if err != nil {
		return err
	}
	waiver := file.Pending[0]
	d.printf("A credit officer approves: %s. The loan system records it, and fails before it replies.", waiver.Summary)
	_, err = client.Operator{URL: d.admin.URL, Token: officer.Token}.Approve(d.ctx, waiver.ID, api.Opinion{Digest: waiver.Digest})
	return err
}

func (d *demo) replaceRuntime() error {
	if err := d.awaitOutput("unknown"); err != nil {
		return err
	}
	_ = d.runtime.Process.Kill()
	d.printf("That runtime is killed: %v.", d.runtime.Wait())
	if err := d.start(api.Gemini, "doorsill_follow: unknown"); err != nil {
		return err
	}
	d.loans.restore()
	d.printf("The loan system is back.")
	for d.output.Scan() {
		d.printf("    %s", d.output.Text())
	}
	return d.runtime.Wait()
}

func (d *demo) printAccount() error {
	account, err := d.reasoner.CloseRun(d.ctx, "review")
	d.printf("\n%s\n\nThe loan system's own ledger: %v", strings.TrimSpace(account.Text), d.loans.kinds())
	return err
}

// start starts a reasoning runtime, and returns once it has printed a line that contains text.
func (d *demo) start(format api.Format, text string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	d.runtime = exec.CommandContext(d.ctx, self)
	d.runtime.Env, d.runtime.Stderr = []string{runtimeFormat + "=" + string(format), "AGENT_DOOR=" + d.agentDoor, "AGENT_TOKEN=" + d.reasoner.Token}, os.Stderr
	stdout, err := d.runtime.StdoutPipe()
	if err != nil {
		return err
	}
	d.output = bufio.NewScanner(stdout)
	d.printf("A runtime that speaks the %s format starts from the case package.", format)
	if err := d.runtime.Start(); err != nil {
		return err
	}
	return d.awaitOutput(text)
}

func (d *demo) awaitOutput(text string) error {
	for d.output.Scan() {
		d.printf("    %s", d.output.Text())
		if strings.Contains(d.output.Text(), text) {
			return nil
		}
	}
	return fmt.Errorf("the runtime exited before it printed %q", text)
}
