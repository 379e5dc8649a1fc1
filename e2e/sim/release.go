package sim

import (
	"fmt"
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/release"
)

// The limits that the contracts state. The simulated target keeps to them exactly, and guarantees nothing more.
const (
	timeout       = 500 * time.Millisecond
	settlesWithin = time.Second
	dedupesFor    = 3 * time.Second
	escalateAfter = 4 * time.Second

	budget            = 2100
	approvalThreshold = 1000
	grantUses         = 2
)

// targetKind is a kind of target, with the contract that fits it.
type targetKind string

const (
	plain              targetKind = "plain"                // pays twice if it is asked twice
	deduping           targetKind = "deduping"             // drops a repeated key for dedupesFor
	conditional        targetKind = "conditional"          // refuses an outdated invoice version
	unboundedDelay     targetKind = "unbounded-delay"      // plain, and the contract has no settle window
	noReadback         targetKind = "no-readback"          // plain, and cannot be read back
	dedupingNoReadback targetKind = "deduping-no-readback" // deduping, and cannot be read back
)

var kinds = []targetKind{plain, plain, deduping, conditional, unboundedDelay, noReadback, dedupingNoReadback}

func (k targetKind) dedupes() bool  { return k == deduping || k == dedupingNoReadback }
func (k targetKind) readable() bool { return k != noReadback && k != dedupingNoReadback }

// variant selects one of the releases that a history can use.
type variant struct {
	kind targetKind
	// leased makes workers send the payments.
	leased bool
	// checksAmount makes the readback test the amount too.
	checksAmount bool
	// blocksInvoiceB and bankMoved are set by a reload. The second points the bank connector at another system.
	blocksInvoiceB, bankMoved bool
}

const releaseTemplate = `
version: 1
connectors:
  erp: {net: {url: erp, timeout: %[1]s}}
  bank: {net: {url: %[2]s, timeout: %[1]s}}
  service: {net: {url: service, token: "${{ env.TOKEN }}", timeout: %[1]s}}
  teller: {external: {timeout: %[1]s}}
actions:
  pay: &pay
    effect: irreversible
    input:
      properties: {invoice: {type: string}, amount: {format: money}}
    resource: ${{ args.invoice }}
    identity: ${{ args.invoice }}
    amount: ${{ args.amount }}
    state:
      invoice: {connector: erp, order: {invoice: "${{ args.invoice }}"}, keep: [status, version]}
    require: [that: state.invoice.status == "approved"]
    execute:
      connector: %[3]s
      order:
        intent: ${{ intent.id }}
        key: ${{ intent.key }}
        action: ${{ action.name }}
        invoice: ${{ args.invoice }}
        amount: ${{ args.amount.minor() }}
        version: ${{ state.invoice.version }}
      busy: result.body.status == "busy"
      refused: result.body.status == "refused"
    readback: %[4]s
    recovery: {escalate_after: %[5]s, pending_for: 8s, queued_for: 8s, %[6]s}
  express: *pay
  set:
    effect: reversible
    input:
      properties: {value: {type: string}}
    resource: service
    state:
      service: {connector: service, order: {read: true}, keep: [value, caller]}
    execute: {connector: service, order: {intent: "${{ intent.id }}", set: "${{ args.value }}"}}
    readback: {connector: service, order: {read: true}, applied: result.body.value == args.value}
    compensate: {action: set, args: {value: "${{ state.service.value }}"}, if: current.service.value == args.value}
    recovery: {escalate_after: %[5]s, queued_for: 8s}
  probe:
    effect: irreversible
    input: {}
    execute: {connector: service, order: {intent: "${{ intent.id }}"}}
    readback: none
policy:
  - {name: all, actions: "*", then: allow}
  - {name: large, actions: [pay, express], when: 'args.amount >= money("%[7]d JPY")', then: approve, approvers: {role: controller, expires: 8s}}
  - {name: frozen, actions: [pay, express], when: '%[8]v && args.invoice == "B"', then: block}
budgets:
  - {name: all, actions: [pay, express], amount: %[9]d JPY, window: 1h}
`

const readbackTemplate = `
      connector: bank
      order: {find: "${{ intent.key }}"}
      absent: result.body.status == "absent"
      pending: result.body.status == "reserved"
      rejected: result.body.status == "declined"
      applied: result.body.status == "settled"`

// text returns the variant's doorsill.yaml.
func (v variant) text() string {
	recovery := fmt.Sprintf("settles_within: %s", settlesWithin)
	switch v.kind {
	case unboundedDelay:
		recovery = "attempts: 3"
	case conditional:
		recovery += ", conditional: true"
	case deduping, dedupingNoReadback:
		recovery += fmt.Sprintf(", dedupes_for: %s, replay: %v", dedupesFor, v.kind == dedupingNoReadback)
	}
	bankURL, sendVia, readback := "bank", "bank", readbackTemplate
	if v.bankMoved {
		bankURL = "elsewhere"
	}
	if v.leased {
		sendVia = "teller"
	}
	if !v.kind.readable() {
		readback = "none"
	} else if v.checksAmount {
		readback += " && result.body.amount == args.amount.minor()"
	}
	return fmt.Sprintf(releaseTemplate,
		timeout, bankURL, sendVia, readback, escalateAfter, recovery, approvalThreshold, v.blocksInvoiceB, budget)
}

func (s *Simulator) options() release.Options {
	network := &connector.Kind{Name: "net", Fields: []string{"order"}, Open: func(settings *yamlfile.Node) connector.Opened {
		url := settings.Get("url").Text()
		return connector.Opened{Connector: netConnector{s, url}, Destination: url}
	}}
	return release.Options{Kinds: []*connector.Kind{network, external.Kind}, Environ: []string{"TOKEN=" + secret}}
}

// release loads a variant's release, or returns it from the cache.
func (s *Simulator) release(v variant) *release.Release {
	if s.releases[v] == nil {
		r, err := release.Parse("doorsill.yaml", []byte(v.text()), s.options())
		if err != nil {
			panic(err)
		}
		s.releases[v] = r
	}
	return s.releases[v]
}
