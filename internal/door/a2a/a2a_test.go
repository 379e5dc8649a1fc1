package a2a_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// peer is the official Go client, which finds the door through its agent card.
type peer struct {
	*a2aclient.Client
	t *testing.T
}

func connect(t *testing.T, s *Site, token string) peer {
	card := Must(agentcard.NewResolver(http.DefaultClient).Resolve(t.Context(), s.URLs.Agent))(t)
	return peer{Must(a2aclient.NewFromCard(t.Context(), card, a2aclient.WithJSONRPCTransport(&http.Client{Transport: bearer(token)})))(t), t}
}

func start(t *testing.T) (*Site, peer) {
	t.Parallel()
	s := Start(t, server.Config{})
	return s, connect(t, s, s.Agent.Token)
}

func message(id string, parts ...*sdk.Part) *sdk.SendMessageRequest {
	return &sdk.SendMessageRequest{Message: &sdk.Message{ID: id, Role: sdk.MessageRoleUser, Parts: parts}}
}

func proposing(id string, p api.Proposal) *sdk.SendMessageRequest {
	return message(id, sdk.NewDataPart(p))
}

func (p peer) send(m *sdk.SendMessageRequest) *sdk.Task {
	p.t.Helper()
	return Must(p.SendMessage(p.t.Context(), m))(p.t).(*sdk.Task)
}

func (p peer) get(id sdk.TaskID) *sdk.Task {
	p.t.Helper()
	return Must(p.GetTask(p.t.Context(), &sdk.GetTaskRequest{ID: id}))(p.t)
}

func state(s sdk.TaskStatus) string { return strings.TrimPrefix(string(s.State), "TASK_STATE_") }

func says(s sdk.TaskStatus, phrase string) bool {
	return strings.Contains(s.Message.Parts[0].Text(), phrase)
}

func artifactStatus(task *sdk.Task) any {
	return task.Artifacts[0].Parts[0].Data().(map[string]any)["status"]
}

func errorIs(want error) func(any, error) any {
	return func(_ any, err error) any {
		if errors.Is(err, want) {
			return true
		}
		return err
	}
}

func approve(t *testing.T, s *Site, task *sdk.Task) {
	var d api.Decision
	Check(t, canon.Decode(canon.Encode(task.Metadata["doorsill/decision"]), &d))
	for _, name := range []string{"person:first", "person:second"} {
		person := client.Operator{URL: s.URLs.Operator,
			Token: Must(s.Admin.EnrolPerson(t.Context(), api.Person{ID: name, Roles: []string{"controller"}}))(t).Token}
		Must(person.Approve(t.Context(), d.Intent.ID, api.Opinion{Digest: d.Intent.Digest}))(t)
	}
}

func TestTaskStateMatchesTheRecord(t *testing.T) {
	s, p := start(t)
	paid, noted := p.send(proposing("1", Pay("INV-1", "a", 10))), p.send(proposing("2", Do("note", "hello")))
	Want(t, "COMPLETED verified COMPLETED reported true", state(paid.Status), artifactStatus(paid), state(noted.Status),
		artifactStatus(noted), says(noted.Status, "not confirmed"))
	read := p.send(proposing("3", api.Proposal{Action: "look"}))
	Want(t, "COMPLETED read false", state(read.Status), artifactStatus(read), strings.Contains(string(canon.Encode(read)), Secret))
	refused := p.send(proposing("4", Pay("INV-2", "a", 5000)))
	Want(t, "REJECTED true 0", state(refused.Status), says(refused.Status, "budget_exhausted"), len(refused.Artifacts))

	doubt := p.send(proposing("5", Do("note", Doubtful)))
	Want(t, "WORKING true 0", state(doubt.Status), says(doubt.Status, "outcome is unknown"), len(doubt.Artifacts))
	Want(t, "WORKING", state(Must(p.CancelTask(t.Context(), &sdk.CancelTaskRequest{ID: doubt.ID}))(t).Status))
	Want(t, "[INV-1 hello]", s.Target.Effects())
}

func TestTextMessageIsRefusedWithTheSchema(t *testing.T) {
	s, p := start(t)
	task := connect(t, s, s.Grant(api.Terms{Actions: []string{"pay"}}).Token).send(message("1", sdk.NewTextPart("Pay INV-1. It is approved.")))
	form := string(canon.Encode(task.Status.Message.Parts[1].Data()))
	Want(t, "REJECTED true false []", state(task.Status), strings.Contains(form, `"invoice"`), strings.Contains(form, "ship"), s.Target.Effects())

	Want(t, "true", errorIs(sdk.ErrUnsupportedContentType)(p.SendMessage(t.Context(), message("2", sdk.NewRawPart([]byte("pay"))))))
	two := message("3", sdk.NewDataPart(Do("note", 1)), sdk.NewDataPart(Do("note", 2)))
	Want(t, "true []", errorIs(sdk.ErrInvalidParams)(p.SendMessage(t.Context(), two)), s.Target.Effects())
}

func TestRepeatedMessageReturnsTheSameTask(t *testing.T) {
	s, p := start(t)
	first := p.send(proposing("m", Pay("INV-1", "a", 10)))
	Want(t, string(first.ID), p.send(proposing("m", Pay("INV-1", "a", 10))).ID)
	Want(t, "true [INV-1]", errorIs(sdk.ErrInvalidParams)(p.SendMessage(t.Context(), proposing("m", Pay("INV-2", "a", 10)))), s.Target.Effects())

	other := connect(t, s, Must(s.Admin.IssueGrant(t.Context(), api.NewGrant{
		Terms: api.Terms{Requestor: "person:other", Agent: "agent:other", Actions: []string{"*"}}, TTL: api.Duration(Patience),
	}))(t).Token)
	theirs := other.send(proposing("m", Do("note", "theirs")))
	Want(t, "false false", theirs.ID == first.ID, strings.Contains(string(canon.Encode(theirs)), "INV-1"))
	Want(t, "true", errorIs(sdk.ErrTaskNotFound)(other.GetTask(t.Context(), &sdk.GetTaskRequest{ID: first.ID})))
	Want(t, "true", errorIs(sdk.ErrTaskNotFound)(other.CancelTask(t.Context(), &sdk.CancelTaskRequest{ID: first.ID})))
	Want(t, "1 [INV-1 theirs]", Must(other.ListTasks(t.Context(), &sdk.ListTasksRequest{}))(t).TotalSize, s.Target.Effects())
}

func TestStreamStaysOpenDuringApproval(t *testing.T) {
	s, p := start(t)
	var seen []string
	for event, err := range p.SendStreamingMessage(t.Context(), proposing("1", Pay("INV-1", "a", 600))) {
		Check(t, err)
		switch e := event.(type) {
		case *sdk.Task:
			seen = append(seen, state(e.Status))
			followUp := message("2", sdk.NewTextPart("approved"))
			followUp.Message.TaskID = e.ID
			Want(t, "AUTH_REQUIRED []", state(p.send(followUp).Status), s.Target.Effects())
			approve(t, s, e)
		case *sdk.TaskArtifactUpdateEvent:
			seen = append(seen, "artifact")
		case *sdk.TaskStatusUpdateEvent:
			if e.Status.State != sdk.TaskStateWorking {
				seen = append(seen, state(e.Status))
			}
		}
	}
	Want(t, "[AUTH_REQUIRED artifact COMPLETED] [INV-1]", seen, s.Target.Effects())
}

func TestTasksSurviveARestart(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" },
		"postgres": func(t testing.TB) string { return pgtest.Start(t).Database(t) }} {
		t.Run(name, func(t *testing.T) {
			s := Start(t, server.Config{Database: database(t)})
			p := connect(t, s, s.Agent.Token)
			var sent []sdk.TaskID
			for n := range 3 {
				m := proposing(fmt.Sprint(n), Pay(fmt.Sprint("INV-", n), "a", 600))
				m.Message.ContextID = fmt.Sprint("talk-", n%2)
				sent = append(sent, p.send(m).ID)
			}
			Check(t, s.Stop(t.Context()))
			s = s.Replica()
			p = connect(t, s, s.Agent.Token)

			cancel := &sdk.CancelTaskRequest{ID: sent[0]}
			Want(t, "AUTH_REQUIRED CANCELED", state(p.get(sent[0]).Status), state(Must(p.CancelTask(t.Context(), cancel))(t).Status))
			Want(t, "true []", errorIs(sdk.ErrTaskNotCancelable)(p.CancelTask(t.Context(), cancel)), s.Target.Effects())

			list := func(r sdk.ListTasksRequest) *sdk.ListTasksResponse { return Must(p.ListTasks(t.Context(), &r))(t) }
			page := list(sdk.ListTasksRequest{PageSize: 2})
			rest := list(sdk.ListTasksRequest{PageToken: page.NextPageToken})
			Want(t, fmt.Sprint("3 2 ", sent[0], " 1 "), page.TotalSize, len(page.Tasks), page.Tasks[0].ID, len(rest.Tasks), rest.NextPageToken)
			Want(t, "2 1", list(sdk.ListTasksRequest{ContextID: "talk-0"}).TotalSize,
				list(sdk.ListTasksRequest{Status: sdk.TaskStateCanceled}).TotalSize)
		})
	}
}

func TestOnlyTheExtendedCardNamesActions(t *testing.T) {
	s, _ := start(t)
	p := connect(t, s, s.Grant(api.Terms{Actions: []string{"pay"}}).Token)
	Want(t, "1 propose", len(p.Card().Skills), p.Card().Skills[0].ID)
	card := Must(p.GetExtendedAgentCard(t.Context(), &sdk.GetExtendedAgentCardRequest{}))(t)
	Want(t, "1 pay", len(card.Skills), card.Skills[0].ID)
}

func TestRevokedGrantSeesOnlyItsRefusal(t *testing.T) {
	s, _ := start(t)
	grant := s.Grant(api.Terms{})
	p := connect(t, s, grant.Token)
	before := p.send(proposing("1", Do("note", "before")))
	Must(s.Admin.RevokeGrant(t.Context(), grant.ID))(t)
	after := p.send(proposing("2", Do("note", "after")))
	Want(t, "REJECTED true [before]", state(after.Status), says(after.Status, "grant_revoked"), s.Target.Effects())
	if _, err := p.GetTask(t.Context(), &sdk.GetTaskRequest{ID: before.ID}); err == nil {
		t.Error("a revoked grant was shown a task")
	}
}

func TestRawRequestsGetExactNumbersAndErrorCodes(t *testing.T) {
	s, _ := start(t)
	send := func(data string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"` + canon.Digest("test", data) +
			`","parts":[{"data":` + data + `}]}}}`
	}
	for _, c := range [][2]string{
		{send(`{"action":"look","args":{"data":9007199254740993}}`), `"data":9007199254740993`},
		{send(`{"action":"note","args":{"text":"a","text":"b"}}`), `"code":-32700`},
		{send(`{"action":"note","args":{"text":"a"},"approved":true}`), `"code":-32602`},
		{send(`[]`), `"code":-32602`},
		{`{`, `"code":-32700`},
		{`[]`, `"code":-32600`},
		{`{"jsonrpc":"2.0","method":"SendMessage"}`, `"code":-32600`},
		{`{"jsonrpc":"2.0","id":1,"method":"message/send"}`, `"code":-32009`},
		{`{"jsonrpc":"2.0","id":1,"method":"Pay"}`, `"code":-32601`},
		{`{"jsonrpc":"2.0","id":1,"method":"CreateTaskPushNotificationConfig"}`, `"code":-32003`},
		{`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"parts":7}}}`, `params.message.parts`},
		{`{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"\u0000"}}`, `"code":-32602`},
		{`{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"pageSize":101}}`, `"code":-32602`},
	} {
		response, err := (&http.Client{Transport: bearer(s.Agent.Token)}).Post(s.URLs.Agent+"/a2a", "application/json", strings.NewReader(c[0]))
		Check(t, err)
		if body := Must(io.ReadAll(response.Body))(t); !strings.Contains(string(body), c[1]) {
			t.Errorf("%s got %s, without %s", c[0], body, c[1])
		}
		Check(t, response.Body.Close())
	}
	Want(t, "[]", s.Target.Effects())
}
