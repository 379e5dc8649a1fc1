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

// story plays the people, and starts and kills the runtimes.
type story struct {
	ctx       context.Context
	out       io.Writer
	loans     *loans
	agentDoor string
	admin     client.Operator

	reasoner client.Agent
	runtime  *exec.Cmd
	heard    *bufio.Scanner
}

func (s *story) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) tell() error {
	for _, step := range []func() error{s.open, s.readDocuments, s.analyse, s.approve, s.replace, s.account} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) open() error {
	if _, err := s.admin.PutCase(s.ctx, caseID, api.CaseUpdate{Status: "open", Data: []byte(`{"facility": "FAC-7"}`)}); err != nil {
		return err
	}
	grant, err := s.admin.IssueGrant(s.ctx, api.NewGrant{TTL: api.Duration(time.Hour), Terms: api.Terms{
		Requestor: "person:banker", Agent: "agent:reasoner", Actions: []string{"*"}, Case: caseID, Purposes: []string{purpose}, Clearance: api.Restricted,
	}})
	s.reasoner = client.Agent{URL: s.agentDoor, Token: grant.Token}
	s.say("FAC-7 has broken its leverage covenant, and the case %s is open.", caseID)
	return err
}

// readDocuments routes the reading to the cheapest runtime that may see a borrower's accounts.
func (s *story) readDocuments() error {
	for id, offer := range map[string]api.Registration{
		"agent:hosted": {Capabilities: []string{"extract"}, Clearance: api.Internal, Cost: "1"},
		"agent:local":  {Capabilities: []string{"extract"}, Clearance: api.Restricted, Cost: "3"},
	} {
		if _, err := s.admin.RegisterRuntime(s.ctx, id, offer); err != nil {
			return err
		}
	}
	route, err := s.reasoner.Route(s.ctx, api.NewRoute{
		Needs: api.Needs{Capabilities: []string{"extract"}, Class: api.Restricted}, Grant: api.NewGrant{Terms: api.Terms{Actions: []string{"certificate.read"}}},
	})
	if err != nil {
		return err
	}
	read := api.Proposal{Action: "certificate.read", Args: []byte(`{"facility": "FAC-7"}`), Case: caseID, Purpose: purpose}
	d, err := caller.MCP(s.ctx, client.Agent{URL: s.agentDoor, Token: route.Grant.Token}, read, time.Minute)
	if err != nil {
		return err
	}
	s.say("The certificate is restricted, so %s reads it, over MCP: %s.", route.Runtime.ID, d.Decision)
	return s.promote("financials", d.Candidate)
}

func (s *story) promote(kind, from string) error {
	_, err := s.admin.AddClaim(s.ctx, caseID, api.NewClaim{ID: kind + "-1", Kind: kind, From: from, Purposes: []string{purpose}, ValidUntil: time.Now().Add(time.Hour)})
	s.say("A caseworker promotes that to a claim of the kind %s.", kind)
	return err
}

func (s *story) analyse() error {
	if err := s.start(api.Anthropic, "doorsill_read_case"); err != nil {
		return err
	}
	file, err := s.admin.Case(s.ctx, caseID)
	if err != nil {
		return err
	}
	s.say("The specialist, over A2A and with a grant of 60 seconds, answers %s", file.Effects[0].Result)
	return s.promote("risk-opinion", file.Outputs[0].ID)
}

func (s *story) approve() error {
	if err := s.hear("awaiting_approval"); err != nil {
		return err
	}
	officer, err := s.admin.EnrolPerson(s.ctx, api.Person{ID: "person:officer", Roles: []string{"credit-officer"}})
	if err != nil {
		return err
	}
	file, err := s.admin.Case(s.ctx, caseID)
	if err != nil {
		return err
	}
	waiver := file.Pending[0]
	s.say("A credit officer approves: %s. The loan system takes it, and breaks down before it replies.", waiver.Summary)
	_, err = client.Operator{URL: s.admin.URL, Token: officer.Token}.Approve(s.ctx, waiver.ID, api.Opinion{Digest: waiver.Digest})
	return err
}

func (s *story) replace() error {
	if err := s.hear("unknown"); err != nil {
		return err
	}
	_ = s.runtime.Process.Kill()
	s.say("That runtime is ended: %v.", s.runtime.Wait())
	if err := s.start(api.Gemini, "doorsill_follow: unknown"); err != nil {
		return err
	}
	s.loans.mend()
	s.say("The loan system is back.")
	for s.heard.Scan() {
		s.say("    %s", s.heard.Text())
	}
	return s.runtime.Wait()
}

func (s *story) account() error {
	account, err := s.reasoner.CloseRun(s.ctx, "review")
	s.say("\n%s\n\nThe loan system's own ledger: %v", strings.TrimSpace(account.Text), s.loans.kinds())
	return err
}

// start runs a reasoning runtime, and listens until it has said some words.
func (s *story) start(format api.Format, words string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.runtime = exec.CommandContext(s.ctx, self)
	s.runtime.Env, s.runtime.Stderr = []string{runtimeFormat + "=" + string(format), "AGENT_DOOR=" + s.agentDoor, "AGENT_TOKEN=" + s.reasoner.Token}, os.Stderr
	stdout, err := s.runtime.StdoutPipe()
	if err != nil {
		return err
	}
	s.heard = bufio.NewScanner(stdout)
	s.say("A runtime that speaks the %s format starts from the case package.", format)
	if err := s.runtime.Start(); err != nil {
		return err
	}
	return s.hear(words)
}

func (s *story) hear(words string) error {
	for s.heard.Scan() {
		s.say("    %s", s.heard.Text())
		if strings.Contains(s.heard.Text(), words) {
			return nil
		}
	}
	return fmt.Errorf("the runtime ended before it said %q", words)
}
