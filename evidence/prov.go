package evidence

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Prov writes entries as one W3C PROV-JSON document, as they come. Each event is
// a bundle, so that none need be held back. It has no content.
type Prov struct {
	To    io.Writer
	began bool
}

const provStart = `{"prefix":{"doorsill":"urn:doorsill:"},"bundle":{`

// Add writes one entry.
func (p *Prov) Add(entry Entry) error {
	entry.Content = nil
	h, err := happened(entry)
	if err != nil {
		return err
	}
	before := ","
	if !p.began {
		before, p.began = provStart, true
	}
	_, err = fmt.Fprintf(p.To, "%s\n%s:%s", before, canon.Bytes(qualified(fmt.Sprint("position_", h.position))), canon.Bytes(provOf(h)))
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

// bundle is the sections of a PROV-JSON bundle.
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

// provOf has an event as an activity, its principals as agents, and what it rests on and brings about as entities.
func provOf(h *happening) bundle {
	b, d, activity, when := bundle{"prefix": {"doorsill": "urn:doorsill:"}}, &h.data, qualified(h.ID), h.Time.UTC().Format(time.RFC3339Nano)
	attributes := canon.Object{"prov:type": term("doorsill:" + string(h.Type)), "prov:startTime": when, "prov:endTime": when}
	for _, name := range []string{"action", "decision", "state", "outcome", "finding", "connector", "digest"} {
		if value, is := h.Data[name].(string); is {
			attributes["doorsill:"+name] = value
		}
	}
	b.put("activity", activity, attributes)
	for _, role := range []string{"agent", "workload", "by"} {
		if who, is := h.Data[role].(string); is && (role != "agent" || h.Type != GrantIssued) {
			b.put("wasAssociatedWith", "", canon.Object{"prov:activity": activity, "prov:agent": b.agent(who), "prov:role": term("doorsill:" + role)})
		}
	}
	if d.Agent != "" && d.Requestor != "" {
		b.put("actedOnBehalfOf", "", canon.Object{"prov:delegate": b.agent(d.Agent), "prov:responsible": b.agent(d.Requestor)})
	}
	made, kind := h.Subject, "Subject"
	switch {
	case h.Type == CandidateRecorded:
		made, kind, d.Candidate = d.Candidate, "Candidate", ""
	case h.Type == DecisionMade && d.State != "" && !d.Duplicate:
		kind = "Intent"
		b.put("wasDerivedFrom", "", canon.Object{"prov:generatedEntity": qualified(made), "prov:usedEntity": qualified(d.Candidate)})
	case h.Type == GrantIssued:
		kind = "Grant"
	default:
		made = ""
		b.put("entity", qualified(h.Subject), canon.Object{})
		b.put("used", "", canon.Object{"prov:activity": activity, "prov:entity": qualified(h.Subject)})
	}
	if made != "" {
		b.put("wasGeneratedBy", "", canon.Object{"prov:entity": b.entity(made, kind), "prov:activity": activity})
	}
	for _, used := range [][2]string{{d.Candidate, "Candidate"}, {d.Grant, "Grant"}, {d.Release, "Release"}, {d.Contract, "Contract"}, {d.Undoes, "Intent"}} {
		if used[0] != "" && used[0] != h.Subject {
			b.put("used", "", canon.Object{"prov:activity": activity, "prov:entity": b.entity(used[0], used[1])})
		}
	}
	return b
}
