package release

import (
	"cmp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/packs"
)

// packUse is one entry under use. The pack's actions are copied into a file of the release, so a stored release can be
// loaded without the pack.
type packUse struct {
	at                *yamlfile.Node
	pack              packs.Pack
	prefix, connector string
	// kind is the kind of connector that the pack was written for.
	kind string
}

func (l *loader) use(n *yamlfile.Node, path string) {
	named := n
	if n.IsMap() {
		named = n.AllowKeys("pack", "connector", "as", "actions", "after").
			Require("pack", "name a pack and its version, as in gitea@1")
	}
	pack, found := findPack(named)
	if !found {
		l.unreadable = true
		return
	}
	u := packUse{at: n, pack: pack}
	u.prefix = cmp.Or(n.Get("as").Literal(), pack.Name)
	u.connector = cmp.Or(n.Get("connector").Literal(), pack.Name)
	if !namePattern.MatchString(u.prefix) {
		n.Get("as").Errorf("%s", nameRule)
		l.unreadable = true
		return
	}
	root := yamlfile.Parse(pack.ID, pack.Text, l.diagnostics)
	u.kind = l.kindOf(root.Get("connectors").Get(pack.Name), l.Kinds, "concurrency", "queue", "rate").Name
	actions := canon.Object{}
	for _, action := range u.selectActions(root.Get("actions")) {
		actions[u.rename(action.Key)] = u.adapt(action.Value().(canon.Object))
	}
	l.packUses = append(l.packUses, u)
	l.files = append(l.files, &file{Path: path, Pack: pack.ID, root: n.Graft(canon.Object{"actions": actions})})
}

func findPack(n *yamlfile.Node) (_ packs.Pack, found bool) {
	var ids []string
	id, newest := n.Text(), ""
	for _, p := range packs.All() {
		ids = append(ids, p.ID)
		if p.ID == id {
			return p, true
		}
		if p.Name == id {
			newest = p.ID
		}
	}
	if newest != "" {
		n.Errorf("pin the pack's version: write %s", newest)
	} else {
		n.Errorf("this doorsill has no pack %q; %s", id, yamlfile.Suggest(id, ids))
	}
	return packs.Pack{}, false
}

// selectActions returns the pack's actions that the entry asks for, and those that they refer to under after and
// compensate.
func (u packUse) selectActions(all *yamlfile.Node) (chosen []*yamlfile.Node) {
	asked := u.at.Get("actions").NotEmpty("list the actions to use, or remove this to use all")
	if !asked.Exists() {
		return all.Fields()
	}
	var wanted, offered []string
	for _, action := range all.Fields() {
		offered = append(offered, u.rename(action.Key))
	}
	for _, n := range asked.OneOrMore() {
		before := len(wanted)
		for k, action := range all.Fields() {
			if glob.Match(n.Text(), offered[k]) {
				wanted = append(wanted, action.Key)
			}
		}
		if len(wanted) == before {
			n.Errorf("%s has no such action; %s", u.pack.ID, yamlfile.Suggest(n.Text(), offered))
		}
	}
	for ; len(wanted) > 0; wanted = wanted[1:] {
		if action := all.Get(wanted[0]); !slices.Contains(chosen, action) {
			chosen = append(chosen, action)
			wanted = slices.Concat(wanted, action.Get("after").Texts(), action.Get("compensate").Get("action").Texts())
		}
	}
	return chosen
}

// rename replaces the pack's prefix in a name with the one given under as.
func (u packUse) rename(name any) string {
	return u.prefix + strings.TrimPrefix(canon.Text(name), u.pack.Name)
}

// adapt rewrites a pack's action to use this release's names for the connector and for the pack's other actions.
func (u packUse) adapt(action canon.Object) canon.Object {
	object := func(v any) canon.Object { o, _ := v.(canon.Object); return o }
	calls := []any{action["execute"], action["readback"], object(action["recovery"])["resume"]}
	for _, named := range []any{action["state"], object(action["readback"])["reads"], object(action["compensate"])["reads"]} {
		for _, call := range object(named) {
			calls = append(calls, call)
		}
	}
	for _, call := range calls {
		if object(call)["connector"] != nil {
			object(call)["connector"] = u.connector
		}
	}
	for key, in := range map[string]canon.Object{"action": object(action["compensate"]), "consequence": action, "after": action} {
		if list, is := in[key].([]any); is {
			for k := range list {
				list[k] = u.rename(list[k])
			}
		} else if in[key] != nil {
			in[key] = u.rename(in[key])
		}
	}
	for _, n := range u.at.Get("after").OneOrMore() {
		action["after"] = append(canon.List(action["after"]), n.Literal())
	}
	return action
}

// checkConnector reports whether the release has the connector that the pack needs. If not, it reports one error, where
// each call would otherwise report its own. A connector with no kind has its own error.
func (u packUse) checkConnector(connectors map[string]*yamlfile.Node, kinds []*connector.Kind) bool {
	n := connectors[u.connector]
	hasKind := func(k *connector.Kind) bool { return n.Get(k.Name).Exists() }
	fits := n != nil && (n.Get(u.kind).Exists() || !slices.ContainsFunc(kinds, hasKind))
	if !fits {
		u.at.Errorf("%s needs a connector named %s, of the kind %s; declare one as `doorsill packs show %[1]s` does, "+
			"or set connector to the name of yours", u.pack.ID, u.connector, u.kind)
	}
	return fits
}
