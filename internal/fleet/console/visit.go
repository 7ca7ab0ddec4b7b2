package console

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
)

// visit is one request to the console.
type visit struct {
	*console
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	// by is who is signed in, and secret stands for their session.
	by     fleet.Operator
	secret string

	query url.Values
	// form is what was posted, and upload its file, which has not been read yet.
	form   url.Values
	upload upload
	// formLimit bounds a form that has no file.
	formLimit uint64

	section string
	counts  *fleet.Overview
	// isOnce marks a page that only its form can bring back.
	isOnce bool
	// problem is why the request or its form was refused.
	problem *reason.Reason
}

// anyone serves a handler, and shows its error as a page.
func (c *console) anyone(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, ctx: r.Context(), w: w, r: r, query: r.URL.Query(), formLimit: maxFormBytes}
		err := handle(v)
		if err == nil || v.ctx.Err() != nil {
			return
		}
		v.refuse(err)
		if err := v.render("error", errorView{errorHeading(v.status())}); err != nil {
			slog.Error("show an error page", "error", err)
			http.Error(w, v.problem.Text, v.status())
		}
	})
}

type errorView struct{ heading string }

func (e errorView) Title() string { return e.heading }

func errorHeading(status int) string {
	switch {
	case status == http.StatusNotFound:
		return "There is no such page"
	case status == http.StatusForbidden:
		return "That is not allowed"
	case status >= http.StatusInternalServerError:
		return "The server has a problem"
	}
	return "That cannot be done"
}

// refuse keeps an error for the page. The text of one that is no refusal may
// name the database or the disk, so only the log gets it.
func (v *visit) refuse(err error) {
	v.problem = reason.Of(err)
	if v.status() >= http.StatusInternalServerError {
		slog.Error("serve the console", "path", v.r.URL.Path, "error", err)
		v.problem = reason.Failure.Because("the server could not complete the request").Then("try again; the server's log has the cause")
	}
}

func (v *visit) status() int {
	if v.problem == nil {
		return http.StatusOK
	}
	return fleet.StatusOf(v.problem.Code)
}

// redirect sends the browser to a path of the console, and never to another site.
func (v *visit) redirect(path string) {
	target, err := url.Parse(path)
	if err != nil || target.Host != "" || !strings.HasPrefix(target.Path, "/") || strings.HasPrefix(target.Path, "//") {
		target = &url.URL{Path: "/"}
	}
	v.w.Header().Set("Location", (&url.URL{Path: target.Path, RawQuery: target.RawQuery}).String())
	v.w.WriteHeader(http.StatusSeeOther)
}

func (v *visit) paging() fleet.Paging { return fleet.Paging{After: v.query.Get("after")} }

// filter is a field of a list's form.
func (v *visit) filter(name string) string { return strings.TrimSpace(v.query.Get(name)) }

// pageOf cuts a page from a whole list. after is how many items earlier pages have shown.
func pageOf[Item any](items []Item, after string, size int) (page fleet.Page[Item]) {
	shown, _ := strconv.Atoi(after) // Anything else is the first page.
	shown = min(max(shown, 0), len(items))
	if page.Items = items[shown:]; len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], strconv.Itoa(shown+size)
	}
	return page
}

// offer sends a file for the browser to save.
func (v *visit) offer(name, contentType string, content []byte) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	_, _ = v.w.Write(content) // Nobody is left to tell if the browser has gone.
}
