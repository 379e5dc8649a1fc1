package scorecard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// Drill answers the seven questions of each intent that was sent, from an export alone.
// It keeps grants, cases, claims and releases, and an intent until that closes.
type Drill struct {
	options release.Options
	only    string
	result  DrillResult

	open     map[string][]evidence.Entry
	grants   map[string]evidence.Entry
	sources  map[string]json.RawMessage
	releases map[string]*release.Release
	// versions is by case and version, and claims by case and id.
	versions map[[2]string]api.Case
	claims   map[[2]string]api.CaseClaim
}

// DrillResult is how far an export answers them.
type DrillResult struct {
	OK        bool       `json:"ok"`
	Intents   int        `json:"intents"`
	Questions []Question `json:"questions"`
}

// Question is one of the seven, over all the intents.
type Question struct {
	Primitive  string `json:"primitive"`
	Question   string `json:"question"`
	Answered   int    `json:"answered"`
	Unanswered int    `json:"unanswered"`
	// Intent is the first that it is not answered for, with what that Lacks, or else the last, with its Answer.
	Intent string `json:"intent"`
	Answer string `json:"answer,omitempty"`
	Lacks  string `json:"lacks,omitempty"`
}

// NewDrill makes one for all intents, or only for the one with this id. Options load the releases in the export, which stay inert.
func NewDrill(options release.Options, only string) *Drill {
	options.Offline = true
	d := &Drill{
		options: options, only: only, open: map[string][]evidence.Entry{}, grants: map[string]evidence.Entry{}, sources: map[string]json.RawMessage{},
		releases: map[string]*release.Release{}, versions: map[[2]string]api.Case{}, claims: map[[2]string]api.CaseClaim{},
	}
	for _, p := range Primitives {
		d.result.Questions = append(d.result.Questions, Question{Primitive: p.Name, Question: p.Question})
	}
	return d
}

// Visit takes the export's next entry.
func (d *Drill) Visit(entry evidence.Entry) error {
	e, err := evidence.ParseEvent(entry.Event)
	if err != nil {
		return err
	}
	var content struct {
		Files json.RawMessage
		Case  api.Case
		Claim api.CaseClaim
	}
	switch state := api.State(canon.Text(e.Data["state"])); {
	case e.Type == evidence.GrantIssued:
		d.grants[e.Subject] = entry
	case slices.Contains([]evidence.Type{evidence.ReleaseActivated, evidence.TrialBegan, evidence.CaseUpdated, evidence.ClaimAdded}, e.Type):
		if entry.Content != nil {
			err = json.Unmarshal(entry.Content, &content)
		}
		d.versions[[2]string{e.Subject, fmt.Sprint(content.Case.Version)}], d.claims[[2]string{e.Subject, content.Claim.ID}] = content.Case, content.Claim
		if content.Files != nil {
			d.sources[e.Subject] = content.Files
		}
	case !strings.HasPrefix(e.Subject, "int_") || d.only != "" && e.Subject != d.only:
	case d.open[e.Subject] != nil || e.Type == evidence.CandidateRecorded:
		d.open[e.Subject] = append(d.open[e.Subject], entry)
		if state.Done() || state.Void() {
			err = d.ask(e.Subject)
		}
	}
	return err
}

// Finish asks of the intents that are still open, and gives the result.
func (d *Drill) Finish() (_ DrillResult, err error) {
	for _, id := range canon.Keys(d.open) {
		err = cmp.Or(err, d.ask(id))
	}
	for _, r := range d.releases {
		if r != nil {
			r.Close()
		}
	}
	if d.result.Intents == 0 {
		err = cmp.Or(err, errors.New("the export has no "+cmp.Or(d.only, "intent")+" that was sent, so nothing is proved"))
	}
	d.result.OK = err == nil && !slices.ContainsFunc(d.result.Questions, func(q Question) bool { return q.Unanswered > 0 })
	return d.result, err
}

func (d *Drill) ask(id string) error {
	entries := d.open[id]
	delete(d.open, id)
	first, _ := evidence.ParseEvent(entries[0].Event) // it has been read before
	if grant, has := d.grants[canon.Text(first.Data["grant"])]; has {
		entries = append([]evidence.Entry{grant}, entries...)
	}
	e, err := evidence.NewEnvelope(id, entries)
	if err != nil || len(e.Evidence.Attempts) == 0 {
		return err
	}
	d.result.Intents++
	s := story{e, d, d.action(e)}
	for k, answer := range []func() (string, error){s.identity, s.state, s.context, s.contract, s.authority, s.effect, s.recovery} {
		q := &d.result.Questions[k]
		said, lack := answer()
		if lack == nil {
			q.Answered++
		} else {
			q.Unanswered++
		}
		if lack != nil && q.Unanswered == 1 {
			q.Intent, q.Answer, q.Lacks = id, "", lack.Error()
		} else if q.Unanswered == 0 {
			q.Intent, q.Answer = id, said
		}
	}
	return nil
}

// action is the very contract that an intent was made under, rebuilt from the export, or nil.
func (d *Drill) action(e *evidence.Envelope) *release.Action {
	r, tried := d.releases[e.Action.Release]
	if !tried {
		r, _ = release.Restore(d.sources[e.Action.Release], d.options) // one that cannot be read answers nothing
		d.releases[e.Action.Release] = r
	}
	if r == nil || r.Actions[e.Action.Name] == nil || r.Actions[e.Action.Name].Digest != e.Action.Contract {
		return nil
	}
	return r.Actions[e.Action.Name]
}
