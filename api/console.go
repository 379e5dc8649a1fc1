package api

import (
	"time"
)

// NewConsoleLink asks for a link to the console.
type NewConsoleLink struct {
	Intent string `json:"intent,omitempty" pattern:"^\\w+$" maxLength:"100" patternDescription:"an intent's id" doc:"The intent whose page it opens. The default is the inbox."`
}

// ConsoleLink signs one person in to the console, once.
type ConsoleLink struct {
	URL       string    `json:"url" doc:"Whoever opens it first is that person."`
	Person    string    `json:"person"`
	ExpiresAt time.Time `json:"expires_at"`
}
