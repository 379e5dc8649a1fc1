package record_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestSearch(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	onBothDatabases(t, func(t *testing.T, s *Site) {
		ctx, names := t.Context(), map[string]string{}
		propose := func(name string, p api.Proposal) api.Decision {
			d := s.Propose(p, Patience)
			names[cmp.Or(d.Intent, &api.Intent{ID: d.Candidate}).ID] = name
			return d
		}
		traced, inCase := Pay("a", "x", 1), Do("note", "n")
		traced.Traceparent, inCase.Case = "00-"+trace+"-00f067aa0ba902b7-01", "case-1"
		propose("paid", traced)
		propose("refused", Pay("a", "x", 2))
		waiting := propose("waiting", Pay("b", "y", 900)).Intent
		propose("noted", inCase)
		propose("looked", api.Proposal{Action: "look"})
		controller := client.Operator{URL: s.URLs.Operator, Token: Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:controller", Roles: []string{"controller"}}))(t).Token}
		Must(controller.Approve(ctx, waiting.ID, api.Opinion{Digest: waiting.Digest}))(t)

		middle := Must(s.Admin.Search(ctx, api.Search{Resource: "account:y"}, client.Page{}))(t).Stories[0].At
		for _, c := range []struct {
			api.Search
			want string
		}{
			{api.Search{}, "looked noted waiting refused paid"},
			{api.Search{Principal: "agent:payer", Action: "pay"}, "waiting refused paid"},
			{api.Search{Principal: "person:controller"}, "waiting"},
			{api.Search{Action: "n*"}, "noted"},
			{api.Search{Principal: "person:nobody"}, ""},
			{api.Search{Action: "p_y"}, ""},
			{api.Search{Resource: "account:x"}, "refused paid"},
			{api.Search{Resource: "account:%' OR '1'='1"}, ""},
			{api.Search{Case: "case-1"}, "noted"},
			{api.Search{Trace: trace}, "paid"},
			{api.Search{States: []string{"blocked", "open", "read"}}, "looked noted waiting refused"},
			{api.Search{Since: middle.In(time.FixedZone("", 3600))}, "looked noted waiting"},
			{api.Search{Until: middle}, "refused paid"},
		} {
			var found []string
			for page, more := (client.Page{Limit: 2}), true; more; {
				got := Must(s.Admin.Search(ctx, c.Search, page))(t)
				for _, story := range got.Stories {
					found = append(found, names[story.ID])
				}
				page.After, more = got.Next, got.Next != ""
			}
			if got := strings.Join(found, " "); got != c.want {
				t.Errorf("%+v: got %s, want %s", c.Search, got, c.want)
			}
		}
		for _, bad := range []api.Search{{States: []string{"done"}}, {Trace: "xyz"}, {Action: "*pay"}} {
			Want(t, "400", Status(s.Admin.Search(ctx, bad, client.Page{})))
		}
	})
}
