package a2a

import (
	"cmp"
	"context"
	"net/http"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// CardPath is the path of the public agent card.
const CardPath = "/.well-known/agent-card.json"

// Card returns the public agent card. It needs no credential, so it names no action.
func (d *Door) Card(r *http.Request) canon.Object {
	origin := "http://" + r.Host
	if r.TLS != nil {
		origin = "https://" + r.Host
	}
	origin = cmp.Or(d.Engine.Releases().Active().Identity.URLs[identity.AgentDoor], origin)
	scheme := canon.Object{"httpAuthSecurityScheme": canon.Object{"scheme": "Bearer", "description": "The token of a grant."}}
	return canon.Object{
		"name": "Doorsill", "version": cmp.Or(d.Version, "unknown"),
		"description":          "Decides proposed actions, gets approval where policy requires it, sends them and checks their outcome.",
		"supportedInterfaces":  []any{canon.Object{"url": origin + Path, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}},
		"capabilities":         canon.Object{"streaming": true, "pushNotifications": false, "extendedAgentCard": true},
		"securitySchemes":      canon.Object{"grant": scheme},
		"securityRequirements": []any{canon.Object{"schemes": canon.Object{"grant": canon.Object{"list": []any{}}}}},
		"defaultInputModes":    []string{"application/json"},
		"defaultOutputModes":   []string{"application/json", "text/plain"},
		"skills": []any{canon.Object{
			"id": "propose", "name": "Propose an action", "tags": []string{"proposal"},
			"description": "Send one data part, {action, args}. The extended card has the actions of your grant.",
		}},
	}
}

func (c *call) extendedCard(ctx context.Context) (any, error) {
	card, skills := c.Card(c.request), []any{}
	for _, a := range c.Engine.Catalogue(ctx, c.grant).Actions {
		skills = append(skills, canon.Object{
			"id": a.Name, "name": a.Name, "tags": []string{a.Effect},
			"description": cmp.Or(a.Description, a.Name) + "\nSend the data part {action, args}, with args that fit " + string(a.Input),
		})
	}
	card["skills"] = skills
	return card, nil
}
