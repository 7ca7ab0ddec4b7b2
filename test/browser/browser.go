// Package browser drives headless Chromium as a person would: by what a page
// says, with the mouse and the keyboard. A script error or a breach of the
// content policy fails the test.
package browser

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"pawl/test/rig/rigtest"
)

var (
	//go:embed find.js
	findScript string
	//go:embed inspect.js
	inspectScript string
)

// Browser is one Chromium.
type Browser struct{ ctx context.Context }

// Start runs the chromium in PATH, or the program that $CHROMIUM names, until the test ends.
// It trusts a server that has the key of one of the certificates.
func Start(t *testing.T, trusted ...*x509.Certificate) Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if named := os.Getenv("CHROMIUM"); named != "" {
		program = named
	} else if err != nil {
		rigtest.Unavailable(t, "the console's tests need chromium: run make packages")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Each new window would render a toolbar that nobody sees, which takes longer than most tests.
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"),
		// Chromium is to reach nothing but the test's own servers.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	var keys []string
	for _, certificate := range trusted {
		sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
		keys = append(keys, base64.StdEncoding.EncodeToString(sum[:]))
	}
	if len(keys) > 0 {
		options = append(options, chromedp.Flag("ignore-certificate-errors-spki-list", strings.Join(keys, ",")))
	}
	allocated, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocated)
	t.Cleanup(func() { stop(); release() })
	rigtest.Must(t, chromedp.Do(ctx))
	return Browser{ctx}
}

// Tab is a tab with cookies and storage of its own.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// NewTab opens a tab the size of a laptop's, until the test ends.
func (b Browser) NewTab(t *testing.T) Tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			// A 4xx page is logged as a network error, and tests check those by status.
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == chromedp.ConsoleError) {
				t.Errorf("the browser reports %s (%s)", message, message.URL)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-ended })
	tab := Tab{t, ctx}
	tab.Resize(1280, 800)
	return tab
}

func run[Result any](tab Tab, what string, action chromedp.Action[Result]) Result {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, rigtest.Timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatalf("%s: %v\nThe page says:\n%s", what, err, tab.Text("body"))
	}
	return result
}

// Eval returns the value of a JavaScript expression.
func Eval[Result any](tab Tab, expression string) Result {
	tab.t.Helper()
	return run(tab, "evaluate", chromedp.Evaluate[Result](expression))
}

// loading runs what leads to another page, and returns that page's status.
func (tab Tab) loading(what string, action chromedp.Action[chromedp.Void]) int {
	tab.t.Helper()
	return run(tab, what, func(ctx context.Context, _ *chromedp.Target) (int, error) {
		response, err := chromedp.RunResponse(ctx, action)
		if err != nil {
			return 0, err
		}
		return int(response.Status), nil
	})
}

// Open loads a page, and returns its status.
func (tab Tab) Open(url string) int {
	tab.t.Helper()
	return tab.loading("open "+url, chromedp.Navigate(url))
}

// SetCookie gives the tab a cookie of a site that scripts cannot read.
func (tab Tab) SetCookie(site, name, value string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, network.SetCookie, network.SetCookieParams{URL: site, Name: name, Value: value, HTTPOnly: new(true), SameSite: network.CookieSameSiteLax})
	rigtest.Must(tab.t, err)
}

// find is an expression for the visible control with this text or label.
func find(words string) string { return fmt.Sprintf("(%s)(%q)", findScript, words) }

func (tab Tab) click(words string) chromedp.Action[chromedp.Void] {
	tab.t.Helper()
	tab.Await("a control "+words, "!!"+find(words))
	at := Eval[[2]float64](tab, `(control => {
		control.scrollIntoView({block: "center"});
		const box = control.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+find(words)+`)`)
	return chromedp.MouseClickXY(at[0], at[1])
}

// Click clicks a control that stays on the page.
func (tab Tab) Click(words string) {
	tab.t.Helper()
	run(tab, "click "+words, tab.click(words))
}

// Follow clicks a link or a button that loads a page, and returns its status.
func (tab Tab) Follow(words string) int {
	tab.t.Helper()
	return tab.loading("follow "+words, tab.click(words))
}

// FollowTwice is Follow with a double click.
func (tab Tab) FollowTwice(words string) int {
	tab.t.Helper()
	tab.Await("a control "+words, "!!"+find(words))
	// With the mouse, the next page might come between the two.
	clicks := chromedp.Evaluate[chromedp.Void](`(control => { control.click(); setTimeout(() => control.click()); })(` + find(words) + `)`)
	return tab.loading("double-click "+words, clicks)
}

// Reload loads the page again, as F5 does, and returns its status.
func (tab Tab) Reload() int {
	tab.t.Helper()
	return tab.loading("reload", chromedp.Reload())
}

// Back goes to the page before, which the browser may have kept.
func (tab Tab) Back() {
	tab.t.Helper()
	Eval[bool](tab, "(setTimeout(() => history.back()), true)")
}

// Offers reports whether the page has a control with this text or label.
func (tab Tab) Offers(words string) bool {
	tab.t.Helper()
	return Eval[bool](tab, "!!"+find(words))
}

// Fill replaces the text of the field with this label. In a list, it picks by typing.
func (tab Tab) Fill(label, text string) {
	tab.t.Helper()
	tab.Await("a field "+label, "!!"+find(label))
	if takesText := Eval[bool](tab, `(field => (field.focus(), field.select?.(), !!field.select))(`+find(label)+`)`); !takesText {
		tab.Type(text)
		return
	}
	// Pasting is much quicker than a key for each letter.
	_, err := chromedp.Call(tab.ctx, input.InsertText, input.InsertTextParams{Text: text})
	rigtest.Must(tab.t, err)
}

// Value is the content of the field with this label.
func (tab Tab) Value(label string) string {
	tab.t.Helper()
	return Eval[string](tab, find(label)+".value")
}

// Attach chooses a file of this name and content in the field with this label.
func (tab Tab) Attach(label, name string, content []byte) {
	tab.t.Helper()
	path := filepath.Join(tab.t.TempDir(), name)
	rigtest.Must(tab.t, os.WriteFile(path, content, 0o644))
	run(tab, "attach to "+label, chromedp.SetUploadFiles(chromedp.JSPath(find(label)), []string{path}))
}

// press sends each key's text with its press, as a keyboard does. chromedp.KeyEvent
// sends the text apart, so that a page cannot prevent it.
func press(keys string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		for _, key := range keys {
			events := kb.Encode(key)
			down, up := *events[0], *events[len(events)-1]
			down.Text = events[1].Text
			for _, event := range []input.DispatchKeyEventParams{down, up} {
				if _, err := chromedp.Call(ctx, input.DispatchKeyEvent, event); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Type presses keys.
func (tab Tab) Type(keys string) {
	tab.t.Helper()
	run(tab, "type", press(keys))
}

// TypeAndLoad presses keys that load a page.
func (tab Tab) TypeAndLoad(keys string) {
	tab.t.Helper()
	tab.loading("type "+keys, press(keys))
}

// Text is the visible text of the first element that a CSS selector matches, with single spaces.
func (tab Tab) Text(selector string) string {
	ctx, cancel := context.WithTimeout(tab.ctx, rigtest.Timeout)
	defer cancel()
	// While a page loads there is no text, and callers that wait for some ask again.
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)))
	return strings.Join(strings.Fields(text), " ")
}

// See waits until an element says each of these things.
func (tab Tab) See(selector string, phrases ...string) {
	tab.t.Helper()
	for _, phrase := range phrases {
		tab.await(fmt.Sprintf("%s to say %q", selector, phrase), func() bool { return strings.Contains(tab.Text(selector), phrase) })
	}
}

// Await waits until a JavaScript expression is true.
func (tab Tab) Await(what, expression string) {
	tab.t.Helper()
	tab.await(what, func() bool { return Eval[bool](tab, expression) })
}

func (tab Tab) await(what string, holds func() bool) {
	tab.t.Helper()
	if !rigtest.Await(holds) {
		tab.t.Fatalf("waited in vain for %s. The page says:\n%s", what, tab.Text("body"))
	}
}

// Resize sets the size of the window.
func (tab Tab) Resize(width, height int64) {
	tab.t.Helper()
	run(tab, "resize", chromedp.EmulateViewport(width, height))
}

// Prefer sets the system's colour scheme: "light" or "dark".
func (tab Tab) Prefer(scheme string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	rigtest.Must(tab.t, err)
}

// DisableScripts keeps pages from running JavaScript.
func (tab Tab) DisableScripts() {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	rigtest.Must(tab.t, err)
}

// Faults lists what would make the page hard to use as it is laid out now: see inspect.js.
func (tab Tab) Faults() []string {
	tab.t.Helper()
	return Eval[[]string](tab, inspectScript)
}

// Screenshot saves the whole page as a PNG file.
func (tab Tab) Screenshot(path string) {
	tab.t.Helper()
	rigtest.Must(tab.t, os.WriteFile(path, run(tab, "take a screenshot", chromedp.FullScreenshot(100)), 0o644))
}
