package server

import (
	"net/http"

	"github.com/doorsill/doorsill/internal/store"
)

// prioritizeStops lets the operator's halts, revocations and removals authenticate
// and read on reserved connections, so that they work while all others are busy.
func prioritizeStops(operator http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isStop(r) {
			r = r.WithContext(store.WithPriority(r.Context()))
		}
		operator.ServeHTTP(w, r)
	})
}

func isStop(r *http.Request) bool {
	switch r.URL.Path {
	case "/v0/halt", "/connectors", "/grants": // the last two are forms of the console
		return r.Method == http.MethodPost
	}
	return r.Method == http.MethodDelete
}
