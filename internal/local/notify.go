package local

import (
	"context"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unicode"
)

const windowsNotifyScript = `Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$n = New-Object System.Windows.Forms.NotifyIcon -Property @{Icon = [System.Drawing.SystemIcons]::Information; Visible = $true}
$n.ShowBalloonTip(8000, $env:DOORSILL_TITLE, $env:DOORSILL_BODY, 'Info'); Start-Sleep 8; $n.Dispose()`

// escapeMarkup escapes notification markup, and the backslashes that notify-send interprets.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`)

// notifyDesktop shows a desktop notification if it can. Part of the body comes from an agent, so
// it is passed as an argument or a variable and never becomes part of a script.
func notifyDesktop(environ []string, title, body string) {
	body = strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, body)
	argv := []string{"notify-send", "--app-name=Doorsill", "--", title, escapeMarkup.Replace(body)}
	switch runtime.GOOS {
	case "darwin":
		argv = []string{
			"osascript", "-e", "on run argv", "-e",
			"display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", title, body,
		}
	case "windows":
		argv = []string{"powershell", "-NoProfile", "-Command", windowsNotifyScript}
		environ = append([]string{"DOORSILL_TITLE=" + title, "DOORSILL_BODY=" + body}, environ...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = environ
	_ = cmd.Run() // best effort: the tool result has the same information
}
