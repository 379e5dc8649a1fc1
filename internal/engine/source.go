package engine

import "context"

// Connector names what carried an intent or, without one, what carries an action now. It is empty if that is not known.
func (a Admitter) Connector(ctx context.Context, action, intent string) string {
	if intent != "" {
		if i, _, err := a.load(ctx, intent); err == nil {
			return i.Terms.Connector
		}
	} else if c := a.Current().Actions[action]; c != nil {
		return c.Execute.Connector()
	}
	return ""
}
