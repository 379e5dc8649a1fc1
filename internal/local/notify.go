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

// escapeMarkup escapes what a notification server would act on, and notify-send's own backslashes.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`)

// notifyDesktop shows a desktop notification, where there is a desktop. An agent wrote
// part of the body, so that is never part of a script.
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
		argv = []string{"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", title, body}
	case "windows":
		argv, environ = []string{"powershell", "-NoProfile", "-Command", windowsNotifyScript}, append([]string{"DOORSILL_TITLE=" + title, "DOORSILL_BODY=" + body}, environ...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = environ
	_ = cmd.Run() // the call's own answer says the same
}
