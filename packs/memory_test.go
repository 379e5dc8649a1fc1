package packs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	ann   = `{"type":"entity","name":"Ann","entityType":"person","observations":["tall"]}` + "\n"
	bob   = `{"type":"entity","name":"Bob","entityType":"person","observations":[]}` + "\n"
	knows = `{"type":"relation","from":"Ann","to":"Bob","relationType":"knows"}` + "\n"
	known = "Ann[tall] Bob[] Ann-knows-Bob"
)

// graph is the memory server's file.
type graph struct{ folder }

func (g graph) set(lines string) { g.put("graph", lines) }

func (g graph) String() string {
	var all []string
	for line := range strings.Lines(g.get("graph")) {
		var item struct {
			Name, From, To, RelationType string
			Observations                 []string
		}
		if json.Unmarshal([]byte(line), &item) == nil && item.Name != "" {
			all = append(all, fmt.Sprint(item.Name, item.Observations))
		} else {
			all = append(all, item.From+"-"+item.RelationType+"-"+item.To)
		}
	}
	return strings.Join(all, " ")
}

func memory(t *testing.T) (*site, graph) {
	t.Parallel()
	g := graph{folder(t.TempDir())}
	return serve(t, "memory", npm(t, "server-memory", []string{"MEMORY_FILE_PATH=" + g.at("graph")}), ""), g
}

func entities(names ...string) object {
	var all []object
	for _, name := range names {
		all = append(all, object{"name": name, "entityType": "person", "observations": []string{"new"}})
	}
	return object{"entities": all}
}

func relation(from, to string) object {
	return object{"relations": []object{{"from": from, "relationType": "knows", "to": to}}}
}

func observe(name string, contents ...string) object {
	return object{"observations": []object{{"entityName": name, "contents": contents}}}
}

func TestMemoryWrites(t *testing.T) {
	s, g := memory(t)
	for tool, c := range map[string]struct {
		args                 object
		shown, after, theirs string
	}{
		"create_entities":  {entities("Cy"), "+Cy (person)\n+  new\n", "Ann[tall] Bob[] Cy[new] Ann-knows-Bob", strings.ReplaceAll(ann, "Ann", "Cy")},
		"create_relations": {relation("Bob", "Ann"), "+Bob knows Ann\n", known + " Bob-knows-Ann", strings.NewReplacer("Ann", "Bob", "Bob", "Ann").Replace(knows)},
		"add_observations": {observe("Ann", "tall", "kind"), "+Ann: kind\n", "Ann[tall kind] Bob[] Ann-knows-Bob", strings.ReplaceAll(ann, "tall", "short")},
		"delete_entities":  {object{"entityNames": []string{"Ann", "Cy"}}, "-  tall\n-Ann knows Bob\n", "Bob[]", strings.ReplaceAll(ann, "tall", "short") + bob + knows},
		"delete_relations": {relation("Ann", "Bob"), "-Ann knows Bob\n", "Ann[tall] Bob[]", ann + bob},
		"delete_observations": {
			object{"deletions": []object{{"entityName": "Ann", "observations": []string{"tall", "odd"}}, {"entityName": "Cy", "observations": []string{"x"}}}},
			"-Ann: tall\n", "Ann[] Bob[] Ann-knows-Bob", bob,
		},
	} {
		s.run(tool, func(s *site) {
			g.set(ann + bob + knows)
			i := s.pending(tool, c.args)
			s.wantContains(s.diff(i), c.shown)
			g.set(c.theirs)
			theirs := g.String()
			s.approveAndWant(i, api.Stopped, "state_changed")
			Want(s, theirs, g)

			g.set(ann + bob + knows)
			for range 2 { // the second changes nothing
				s.approveAndWant(s.pending(tool, c.args), api.Verified)
				Want(s, c.after, g)
			}
		})
		// An intent in doubt blocks the whole graph, so each tool needs its own server.
		t.Run(tool+" in doubt", func(t *testing.T) {
			s, g := memory(t)
			s.run("a lost request", func(s *site) {
				g.set(ann + bob + knows)
				s.injectFault(tool, requestLost, nil)
				i := s.pending(tool, c.args)
				s.approveAndWantDoubt(i)
				Want(s, known, g)
				// Deliver the lost request late.
				s.server([]byte(s.json(object{"jsonrpc": "2.0", "id": "late", "method": "tools/call", "params": object{"name": tool, "arguments": c.args}})))
				Want(s, "verified "+c.after, Must(s.agent.Intent(s.Context(), i.ID, Patience))(s).State, g)
			})
		})
	}
}

func TestMemory(t *testing.T) {
	s, g := memory(t)
	s.run("writes that wait together all land", func(s *site) {
		first, rest := s.pending("create_entities", entities("Ann")), []api.Intent{s.pending("create_relations", relation("Ann", "Bob"))}
		for _, word := range []string{"a", "b", "c"} {
			rest = append(rest, s.pending("add_observations", observe("Ann", word)))
		}
		s.approveAndWant(first, api.Verified)
		for _, i := range rest {
			s.approve(i)
		}
		for _, i := range rest {
			Want(s, "verified", Must(s.agent.Intent(s.Context(), i.ID, Patience))(s).State)
		}
		Want(s, "Ann[new a b c] Ann-knows-Bob", g)
	})
	s.run("an entity that the server would skip is refused", func(s *site) {
		g.set(ann)
		s.wantRefused("create_entities", entities("Ann", "Cy"), "403 precondition_failed", "would skip Ann")
		Want(s, "Ann[tall]", g)
	})
	s.run("an error holds nothing up", func(s *site) {
		g.set(ann)
		s.approveAndWant(s.pending("add_observations", observe("Cy", "late")), api.Failed, "Entity with name Cy not found")
		Check(s, os.RemoveAll(string(g.folder)))
		s.approveAndWant(s.pending("create_entities", entities("Cy")), api.Failed, "ENOENT")
		Check(s, os.Mkdir(string(g.folder), 0o700))
		s.approveAndWant(s.pending("create_entities", entities("Cy")), api.Verified)
		Want(s, "Cy[new]", g)
	})
	s.run("a deletion is bound to what was shown", func(s *site) {
		g.set(ann + bob)
		said, calls := s.callRead("open_nodes", object{"names": []string{"Ann"}})
		s.wantContains(said, "tall")
		g.set(ann + bob + knows)
		s.wantRefused("delete_entities", object{"entityNames": []string{"Ann"}}, "409 state_changed", "nodes.relations")
		Want(s, known+" 1", g, calls)
		s.approveAndWant(s.pending("delete_entities", object{"entityNames": []string{"Bob"}}), api.Verified)
	})
	s.run("a relation between no entities", func(s *site) {
		g.set("")
		s.approveAndWant(s.pending("create_relations", relation("Ann", "Bob")), api.Verified)
		Want(s, "Ann-knows-Bob", g)
		s.callRead("open_nodes", object{"names": []string{"Bob"}})
		i := s.pending("delete_entities", object{"entityNames": []string{"Bob"}})
		s.wantContains(s.diff(i), "-Ann knows Bob\n")
		s.approveAndWant(i, api.Verified)
		Want(s, "", g)
	})
	s.run("a large batch", func(s *site) {
		g.set("")
		var names []string
		var relations, observations []object
		for n := range 200 {
			names = append(names, fmt.Sprint("Person number ", n))
			relations = append(relations, object{"from": names[n], "relationType": "knows", "to": names[0]})
			observations = append(observations, object{"entityName": names[n], "contents": []string{"seen"}})
		}
		s.approveAndWant(s.pending("create_entities", entities(names...)), api.Verified)
		s.approveAndWant(s.pending("create_relations", object{"relations": relations}), api.Verified)
		s.approveAndWant(s.pending("add_observations", object{"observations": observations}), api.Verified)
		Want(s, "200 200", strings.Count(g.String(), "[new seen]"), strings.Count(g.String(), "-knows-"))
		s.approveAndWant(s.pending("delete_entities", object{"entityNames": names}), api.Verified)
		Want(s, "", g)
	})
	s.run("a lost reply", func(s *site) {
		g.set(ann)
		s.injectFault("add_observations", replyLost, nil)
		i := s.approveAndWant(s.pending("add_observations", observe("Ann", "kind")), api.Verified)
		Want(s, "Ann[tall kind] 1 in_doubt", g, len(i.Attempts), i.Attempts[0].Outcome)
	})
}
