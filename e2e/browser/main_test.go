//go:build browser

// Package browser_test drives the web page in headless Chromium, against a real daemon. `make browser` runs it.
package browser_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each view")

func TestMain(m *testing.M) { world.Main(m) }

// startBrowser runs the program in CHROMIUM, or else a Chromium or Chrome on PATH.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(ctx), "install Chromium, or name it in CHROMIUM")
	return ctx
}

// tab fails its test for an exception, a breach of the Content-Security-Policy or any other error in the console.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T, browser context.Context) *tab {
	ctx, closeTab := chromedp.NewContext(browser)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			// The views of failures are meant to have such a status.
			if err == nil && !strings.Contains(m.Text, "the server responded with a status of") {
				t.Errorf("the console says: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	return &tab{t, ctx}
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, world.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, actions...))
}

func (b *tab) open(url string) { b.do(chromedp.Navigate(url)) }

func (b *tab) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return value
}

// await waits until a part of the page shows some words, across reloads.
func (b *tab) await(selector, words string) {
	b.t.Helper()
	script := fmt.Sprintf(`document.readyState == "complete" && [...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector, words)
	world.Until(b.t, words+" in "+selector, func() bool {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		return err == nil && shown
	})
}

// tabTo presses Tab until the focus is on a control with some words.
func (b *tab) tabTo(tag, words string) {
	b.t.Helper()
	for range 200 {
		b.press("\t")
		if evaluate[bool](b, fmt.Sprintf(`document.activeElement.matches(%q) && (document.activeElement.ariaLabel ?? document.activeElement.innerText).includes(%q)`, tag, words)) {
			return
		}
	}
	require.FailNow(b.t, "the keyboard does not reach "+words)
}

// inspect checks the view as it is in light and dark and in a narrow window, and saves each picture if asked.
func (b *tab) inspect(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"dark", "dark", 1280}, {"narrow", "light", 375}, {"light", "light", 1280}} {
		b.do(chromedp.EmulateViewport(look.width, 720))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(b.t, err)
		assert.Empty(b.t, evaluate[[]string](b, `[...document.querySelectorAll("main :is(a, button, input, code, .badge, td)")].
			filter(e => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML)`), "%s is cut off when %s", name, look.name)
		assert.Empty(b.t, evaluate[[]string](b, `[...document.querySelectorAll(".card")].
			filter(e => e.scrollHeight > e.clientHeight + 1).map(e => e.innerText)`), "%s has a card that is too short when %s", name, look.name)
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture, 0o644))
		}
	}
	assert.Len(b.t, backgrounds, 2, "%s follows the colour scheme", name)
}
