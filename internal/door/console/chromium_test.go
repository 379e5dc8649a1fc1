package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// tab is a page in its own Chromium process. A script error or a content security policy violation fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		prerequisite.Missing(t, "this test needs chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, done := tab{t, ctx}, make(chan struct{})
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for m, err := range messages {
			if text := fmt.Sprint(m); err == nil && !strings.Contains(text, "Failed to load resource") { // logged for any 4xx status
				t.Errorf("the browser says: %s", text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); closeBrowser(); cancel(); <-done })
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, Patience)
	defer cancel()
	Check(b.t, chromedp.Do(ctx, steps...))
}

func (b tab) open(url string)       { b.t.Helper(); b.do(chromedp.Navigate(url)) }
func (b tab) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }
func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	return Must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))(b.t)
}

// waitForText waits until the page, or one that replaces it, shows some text.
func (b tab) waitForText(text string) {
	b.t.Helper()
	var shown string
	for limit := time.Now().Add(Patience); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		shown, _ = chromedp.Run(b.ctx,
			chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`)) // it fails while a page is replaced
		if strings.Contains(strings.Join(strings.Fields(shown), " "), text) {
			return
		}
	}
	b.t.Fatalf("the page never showed %q:\n%s", text, shown)
}

// signIn follows a one-time link.
func (b tab) signIn(link string) {
	b.t.Helper()
	b.open(link)
	b.waitForText("Activity")
}
