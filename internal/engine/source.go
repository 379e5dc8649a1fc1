package engine

import "context"

// ConnectorName names what carried an intent or, without one, what carries an action now. It is empty if that is not known.
func (a Engine) ConnectorName(ctx context.Context, action, intent string) string {
	if intent != "" {
		if i, _, err := a.loadIntent(ctx, intent); err == nil {
			return i.Terms.Connector
		}
	} else if c := a.Active().Actions[action]; c != nil {
		return c.Execute.Connector()
	}
	return ""
}
