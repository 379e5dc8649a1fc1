package agent

import (
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/a2a"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

func (r routes) mountA2A(d *door.Door[caller], voice toolbox.Voice) {
	tasks := &a2a.Door{Engine: r.Engine, Config: d.Config, Voice: voice, Proposal: door.Decoder[api.Proposal](d), Problem: d.Problem}
	d.Mount(a2a.Path, func(w http.ResponseWriter, request *http.Request, c caller) error {
		return tasks.Serve(w, request, c.grant, c.lapsed)
	})
	d.Open(a2a.CardPath, func(w http.ResponseWriter, request *http.Request, refused error) {
		if refused != nil {
			d.Refuse(w, request, refused)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(canon.Encode(tasks.Card(request))) // the caller has gone
	})
}
