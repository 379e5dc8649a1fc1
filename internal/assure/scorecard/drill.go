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

// Drill answers the seven questions for each intent that was sent, using only an export. Pass every entry to
// [Drill.Visit], and then call [Drill.Finish]. It keeps all grants, cases, claims and releases in memory, but an
// intent's entries only until the intent ends.
type Drill struct {
	options release.Options
	only    string
	result  DrillResult

	open     map[string][]evidence.Entry
	grants   map[string]evidence.Entry
	sources  map[string]json.RawMessage
	releases map[string]*release.Release
	// versions is keyed by case subject and version, and claims by case subject and claim id.
	versions map[[2]string]api.Case
	claims   map[[2]string]api.CaseClaim
}

// DrillResult reports how many intents each question was answered for.
type DrillResult struct {
	OK        bool       `json:"ok"`
	Intents   int        `json:"intents"`
	Questions []Question `json:"questions"`
}

// Question is the result of one question over all intents.
type Question struct {
	Primitive  string `json:"primitive"`
	Question   string `json:"question"`
	Answered   int    `json:"answered"`
	Unanswered int    `json:"unanswered"`
	// Intent is an example. It is the first intent for which the question is unanswered, with the reason in Lacks. If
	// there is none, it is the last intent, with its Answer.
	Intent string `json:"intent"`
	Answer string `json:"answer,omitempty"`
	Lacks  string `json:"lacks,omitempty"`
}

// NewDrill creates a drill for the intent whose id is only, or for all intents if only is empty. The releases in the
// export are loaded with options, but offline, so they cannot reach anything.
func NewDrill(options release.Options, only string) *Drill {
	options.Offline = true
	d := &Drill{
		options: options, only: only, open: map[string][]evidence.Entry{}, grants: map[string]evidence.Entry{},
		sources:  map[string]json.RawMessage{},
		releases: map[string]*release.Release{}, versions: map[[2]string]api.Case{}, claims: map[[2]string]api.CaseClaim{},
	}
	for _, p := range primitives {
		d.result.Questions = append(d.result.Questions, Question{Primitive: p.Name, Question: p.Question})
	}
	return d
}

// Visit processes the export's next entry.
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
	case e.Type == evidence.ReleaseActivated, e.Type == evidence.TrialBegan,
		e.Type == evidence.CaseUpdated, e.Type == evidence.ClaimAdded:
		if entry.Content != nil {
			err = json.Unmarshal(entry.Content, &content)
		}
		d.versions[[2]string{e.Subject, fmt.Sprint(content.Case.Version)}] = content.Case
		d.claims[[2]string{e.Subject, content.Claim.ID}] = content.Claim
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

// Finish answers the questions for the intents that are still open, and returns the result. It fails if no intent was
// sent.
func (d *Drill) Finish() (_ DrillResult, err error) {
	for _, id := range canon.Keys(d.open) {
		askErr := d.ask(id)
		err = cmp.Or(err, askErr)
	}
	for _, r := range d.releases {
		if r != nil {
			r.Close()
		}
	}
	if d.result.Intents == 0 {
		err = cmp.Or(err, errors.New("the export has no "+cmp.Or(d.only, "intent")+" that was sent, so nothing was tested"))
	}
	d.result.OK = err == nil && !slices.ContainsFunc(d.result.Questions, func(q Question) bool { return q.Unanswered > 0 })
	return d.result, err
}

// ask answers the questions for one intent, if it was sent, and discards its entries.
func (d *Drill) ask(id string) error {
	entries := d.open[id]
	delete(d.open, id)
	first, _ := evidence.ParseEvent(entries[0].Event) // Visit has already parsed it
	if grant, has := d.grants[canon.Text(first.Data["grant"])]; has {
		entries = append([]evidence.Entry{grant}, entries...)
	}
	e, err := evidence.NewEnvelope(id, entries)
	if err != nil || len(e.Evidence.Attempts) == 0 {
		return err
	}
	d.result.Intents++
	s := sentIntent{e, d, d.action(e)}
	for k, primitive := range primitives {
		q := &d.result.Questions[k]
		text, err := primitive.answer(s)
		if q.Unanswered == 0 {
			q.Intent, q.Answer = id, text
		}
		if err == nil {
			q.Answered++
			continue
		}
		q.Unanswered++
		q.Lacks = cmp.Or(q.Lacks, err.Error())
	}
	return nil
}

// action rebuilds from the export the exact contract that an intent was made under. It returns nil if it cannot.
func (d *Drill) action(e *evidence.Envelope) *release.Action {
	r, tried := d.releases[e.Action.Release]
	if !tried {
		r, _ = release.Restore(d.sources[e.Action.Release], d.options) // a failure leaves the questions unanswered
		d.releases[e.Action.Release] = r
	}
	if r == nil || r.Actions[e.Action.Name] == nil || r.Actions[e.Action.Name].Digest != e.Action.Contract {
		return nil
	}
	return r.Actions[e.Action.Name]
}
