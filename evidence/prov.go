package evidence

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Prov streams entries as one W3C PROV-JSON document. Each event is a bundle of its own, so nothing has to be buffered.
// Content is never written.
type Prov struct {
	To    io.Writer
	began bool
}

const provStart = `{"prefix":{"doorsill":"urn:doorsill:"},"bundle":{`

// Add writes one entry.
func (p *Prov) Add(entry Entry) error {
	entry.Content = nil
	event, err := decodeEntry(entry)
	if err != nil {
		return err
	}
	before := ","
	if !p.began {
		before, p.began = provStart, true
	}
	_, err = fmt.Fprintf(p.To, "%s\n%s:%s", before, canon.Bytes(qualified(fmt.Sprint("position_", event.position))), canon.Bytes(provOf(event)))
	return err
}

// Close ends the document.
func (p *Prov) Close() error {
	end := "\n}}\n"
	if !p.began {
		end = provStart + end
	}
	_, err := io.WriteString(p.To, end)
	return err
}

func qualified(id string) string {
	return "doorsill:" + strings.ReplaceAll(url.QueryEscape(id), "+", "%20")
}

func term(name string) canon.Object { return canon.Object{"$": name, "type": "xsd:QName"} }

// bundle holds the sections of a PROV-JSON bundle, by name.
type bundle map[string]canon.Object

func (b bundle) put(section, id string, attributes canon.Object) {
	if b[section] == nil {
		b[section] = canon.Object{}
	}
	if id == "" {
		id = fmt.Sprint("_:", section, len(b[section]))
	}
	b[section][id] = attributes
}

func (b bundle) entity(id, kind string) string {
	b.put("entity", qualified(id), canon.Object{"prov:type": term("doorsill:" + kind)})
	return qualified(id)
}

func (b bundle) agent(id string) string {
	kind := "prov:SoftwareAgent"
	if strings.HasPrefix(id, "person:") {
		kind = "prov:Person"
	}
	b.put("agent", qualified(id), canon.Object{"prov:type": term(kind)})
	return qualified(id)
}

// provOf converts an event to a bundle. The event is an activity, its principals are agents, and the things that it
// used or created are entities.
func provOf(event *decodedEvent) bundle {
	b, d := bundle{"prefix": {"doorsill": "urn:doorsill:"}}, &event.data
	activity, when := qualified(event.ID), event.Time.UTC().Format(time.RFC3339Nano)
	attributes := canon.Object{"prov:type": term("doorsill:" + string(event.Type)), "prov:startTime": when, "prov:endTime": when}
	for _, name := range []string{"action", "decision", "state", "outcome", "finding", "connector", "digest"} {
		if value, is := event.Data[name].(string); is {
			attributes["doorsill:"+name] = value
		}
	}
	b.put("activity", activity, attributes)
	for _, role := range []string{"agent", "workload", "by"} {
		if who, is := event.Data[role].(string); is && (role != "agent" || event.Type != GrantIssued) {
			b.put("wasAssociatedWith", "", canon.Object{"prov:activity": activity, "prov:agent": b.agent(who), "prov:role": term("doorsill:" + role)})
		}
	}
	if d.Agent != "" && d.Requestor != "" {
		b.put("actedOnBehalfOf", "", canon.Object{"prov:delegate": b.agent(d.Agent), "prov:responsible": b.agent(d.Requestor)})
	}
	made, kind := event.Subject, "Subject"
	switch {
	case event.Type == CandidateRecorded:
		made, kind, d.Candidate = d.Candidate, "Candidate", ""
	case event.Type == DecisionMade && d.State != "" && !d.Duplicate:
		kind = "Intent"
		b.put("wasDerivedFrom", "", canon.Object{"prov:generatedEntity": qualified(made), "prov:usedEntity": qualified(d.Candidate)})
	case event.Type == GrantIssued:
		kind = "Grant"
	default:
		made = ""
		b.put("entity", qualified(event.Subject), canon.Object{})
		b.put("used", "", canon.Object{"prov:activity": activity, "prov:entity": qualified(event.Subject)})
	}
	if made != "" {
		b.put("wasGeneratedBy", "", canon.Object{"prov:entity": b.entity(made, kind), "prov:activity": activity})
	}
	for _, used := range [][2]string{{d.Candidate, "Candidate"}, {d.Grant, "Grant"}, {d.Release, "Release"}, {d.Contract, "Contract"}, {d.Undoes, "Intent"}} {
		if used[0] != "" && used[0] != event.Subject {
			b.put("used", "", canon.Object{"prov:activity": activity, "prov:entity": b.entity(used[0], used[1])})
		}
	}
	return b
}
