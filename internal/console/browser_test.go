package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/wophost/wophost/internal/hosttest"
)

// screenshotsVariable names a folder that gets a picture of every page state.
const screenshotsVariable = "WOPHOST_TEST_SCREENSHOTS"

// browser is headless Chromium at a phone's width. Its methods fail the test on any error.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// chromium is started once, for the first test that asks. It lives until TestMain ends it.
var chromium = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopProgram := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	stopChromium = func() { closeTab(); stopProgram() }
	return ctx, chromedp.Do(ctx)
})

var stopChromium = func() {}

func TestMain(m *testing.M) {
	defer func() { stopChromium() }()
	m.Run()
}

// startBrowser gives the test the one tab, with no cookies. Such tests do not run in parallel.
func startBrowser(t *testing.T) *browser {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the browser tests need chromium on PATH")
	}
	ctx, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	b := &browser{t: t, ctx: ctx}
	b.forgetCookies()
	b.allowScripts(true)
	b.resize(360, "light")
	// A page that follows a run would otherwise keep asking a host that is shutting down.
	t.Cleanup(func() { (&browser{t: t, ctx: ctx}).open("about:blank") })
	return b
}

func (b *browser) forgetCookies() {
	if _, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, cdp.Empty{}); err != nil {
		b.t.Fatal(err)
	}
}

func perform[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, hosttest.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.text("body"))
	}
	return result
}

func (b *browser) resize(width int64, scheme string) {
	b.t.Helper()
	perform(b, chromedp.EmulateViewport(width, 640))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) allowScripts(allowed bool) {
	if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !allowed}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) withoutScripts() *browser {
	b.allowScripts(false)
	return b
}

func (b *browser) open(address string) {
	b.t.Helper()
	perform(b, chromedp.Navigate(address))
}

// leave does something that loads another page.
func (b *browser) leave(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	perform(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.RunResponse(ctx, action)
		return err
	}))
}

// follow clicks a link or a form's button.
func (b *browser) follow(selector string) {
	b.t.Helper()
	b.leave(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	// Away from the edges, where a sticky bar could take the click.
	perform(b, chromedp.Evaluate[bool](fmt.Sprintf(`!document.querySelector(%q).scrollIntoView({block: "center", inline: "center"})`, selector)))
	perform(b, chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	perform(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).value = %q`, selector, text)))
}

func (b *browser) value(selector string) string {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).value`, selector)))
}

func (b *browser) signIn(key string) {
	b.t.Helper()
	b.fill(`[name=key]`, key)
	b.follow("#sign-in")
}

// text is empty when nothing matches, or while a page is loading.
func (b *browser) text(selector string) string {
	ctx, cancel := context.WithTimeout(b.ctx, hosttest.Patience)
	defer cancel()
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](fmt.Sprintf(`(e => e?.innerText ?? e?.textContent ?? "")(document.querySelector(%q))`, selector)))
	return text
}

func (b *browser) source() string {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[string](`document.documentElement.outerHTML`))
}

// see waits for an element to show each of the texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(hosttest.Patience)
	for _, text := range texts {
		for !strings.Contains(b.text(selector), text) {
			if time.Now().After(deadline) {
				b.t.Fatalf("%s does not show %q; the page says:\n%s", selector, text, b.text("body"))
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (b *browser) miss(selector string) {
	b.t.Helper()
	if perform(b, chromedp.Evaluate[bool](fmt.Sprintf(`!!document.querySelector(%q)`, selector))) {
		b.t.Errorf("the page has %s, and says:\n%s", selector, b.text("body"))
	}
}

// inspect checks what every page owes a person on a phone.
func (b *browser) inspect(state string) {
	b.t.Helper()
	faults := perform(b, chromedp.Evaluate[[]string](`[
		document.documentElement.scrollWidth > innerWidth && "it scrolls sideways, for " +
			[...document.querySelectorAll("body *")].findLast(e => e.getBoundingClientRect().right > innerWidth && !e.closest("svg"))?.outerHTML.slice(0, 300),
		getComputedStyle(document.body).margin !== "0px" && "its style sheet did not load",
		document.querySelectorAll("h1").length !== 1 && "it has no single heading",
		...[...document.querySelectorAll("input:not([type=hidden]), textarea, select")].map(c => !c.labels.length && c.name + " has no label"),
	].filter(Boolean)`))
	if len(faults) > 0 {
		b.t.Errorf("%s: %s", state, strings.Join(faults, "; "))
	}
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return
	}
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{1100, "light"}, {360, "dark"}, {360, "light"}} {
		b.resize(screen.width, screen.scheme)
		name := filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", state, screen.width, screen.scheme))
		if err := os.WriteFile(name, perform(b, chromedp.FullScreenshot(100)), 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
}
