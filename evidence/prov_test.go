package evidence_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/evidence"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// provDocument is a PROV-JSON document. Bundle is keyed by bundle, section and record id.
type provDocument struct {
	Prefix map[string]string                    `json:"prefix"`
	Bundle map[string]map[string]map[string]any `json:"bundle"`
}

// provEnds maps each section to its members that refer to another record, and to the section of that record.
var provEnds = map[string]map[string]string{
	"entity": {}, "activity": {}, "agent": {},
	"used":              {"prov:activity": "activity", "prov:entity": "entity"},
	"wasGeneratedBy":    {"prov:activity": "activity", "prov:entity": "entity"},
	"wasAssociatedWith": {"prov:activity": "activity", "prov:agent": "agent"},
	"actedOnBehalfOf":   {"prov:delegate": "agent", "prov:responsible": "agent"},
	"wasDerivedFrom":    {"prov:generatedEntity": "entity", "prov:usedEntity": "entity"},
}

var provName = regexp.MustCompile(`^(doorsill|prov|_):([\w.-]|%[0-9A-F]{2})+$`)

func provOf(t *testing.T, all []evidence.Entry) (document provDocument, text string) {
	var out bytes.Buffer
	prov := evidence.Prov{To: &out}
	for _, e := range all {
		st.Check(t, prov.Add(e))
	}
	st.Check(t, prov.Close())
	st.Check(t, json.Unmarshal(out.Bytes(), &document, json.RejectUnknownMembers(true))) // this also rejects a duplicate id
	st.Want(t, fmt.Sprint("map[doorsill:urn:doorsill:] ", len(all)), document.Prefix, len(document.Bundle))
	return document, out.String()
}

func checkProv(t *testing.T, all []evidence.Entry, approved string) {
	document, text := provOf(t, all)
	st.Want(t, "false", strings.Contains(text, "INV-1"))
	said := map[string]bool{}
	for name, bundle := range document.Bundle {
		st.Want(t, "true 1 map[doorsill:urn:doorsill:]", provName.MatchString(name), len(bundle["activity"]), bundle["prefix"])
		delete(bundle, "prefix")
		for section, records := range bundle {
			for id, record := range records {
				attributes := record.(map[string]any)
				if provEnds[section] == nil || !provName.MatchString(id) || strings.HasPrefix(id, "_:") != (len(provEnds[section]) > 0) {
					t.Errorf("%s has %s %s", name, section, id)
				}
				for member, kind := range provEnds[section] {
					end, _ := attributes[member].(string)
					said[section+" "+member+" "+end] = true
					if bundle[kind][end] == nil {
						t.Errorf("in %s, %s of %s is %q, which is no %s", name, member, section, end, kind)
					}
				}
				for member, value := range attributes {
					if !provName.MatchString(member) || !provValue(member, value) {
						t.Errorf("in %s, %s has %s: %v", name, id, member, value)
					}
				}
			}
		}
	}
	for _, want := range []string{
		"wasDerivedFrom prov:generatedEntity doorsill:" + approved, "actedOnBehalfOf prov:responsible doorsill:person%3Aclerk",
		"wasAssociatedWith prov:agent doorsill:person%3Acontroller-2", "wasAssociatedWith prov:agent doorsill:workload%3Acourier",
	} {
		st.Want(t, want+" true", want, said[want])
	}
}

func provValue(member string, value any) bool {
	if typed, is := value.(map[string]any); is {
		return len(typed) == 2 && typed["type"] == "xsd:QName" && provName.MatchString(fmt.Sprint(typed["$"]))
	}
	text, is := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return is && (err == nil || !strings.HasSuffix(member, "Time"))
}

func TestProvWithNoEntriesIsValid(t *testing.T) {
	_, text := provOf(t, nil)
	st.Want(t, `{"prefix":{"doorsill":"urn:doorsill:"},"bundle":{}}`, strings.ReplaceAll(text, "\n", ""))
}
