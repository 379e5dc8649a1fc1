package api

import (
	"time"
)

// NewConsoleLink is the request for a sign-in link to the console.
type NewConsoleLink struct {
	Intent string `json:"intent,omitempty" pattern:"^\\w+$" maxLength:"100" patternDescription:"an intent's id" doc:"The intent whose page the link opens. The default is the inbox."`
}

// ConsoleLink is a single-use link that signs one person in to the console.
type ConsoleLink struct {
	URL       string    `json:"url" doc:"Keep this secret. Whoever opens it first is signed in as the person."`
	Person    string    `json:"person"`
	ExpiresAt time.Time `json:"expires_at"`
}
