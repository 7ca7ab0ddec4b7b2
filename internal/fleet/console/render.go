package console

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assetFiles embed.FS
)

// templates has each page, joined with the layout and the shared parts.
type templates map[string]*template.Template

func parseTemplates() templates {
	shared := template.Must(template.New("").Funcs(functions()).ParseFS(templateFiles, "templates/shared/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/*.html") // Only a bad pattern fails.
	parsed := templates{}
	for _, file := range files {
		parsed[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
	}
	return parsed
}

// assetVersions go into the assets' URLs, so that browsers may keep them for good.
var assetVersions = func() map[string]string {
	versions := map[string]string{}
	entries, _ := assetFiles.ReadDir("assets") // Embedded files are always readable.
	for _, entry := range entries {
		content, _ := assetFiles.ReadFile("assets/" + entry.Name())
		versions[entry.Name()] = digest.Of(content).Short()
	}
	return versions
}()

func serveAsset(w http.ResponseWriter, r *http.Request) {
	file := r.PathValue("file")
	// During an upgrade, a page of one replica may ask another for its files.
	if version, known := assetVersions[file]; known && version == r.URL.Query().Get("v") {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assetFiles, "assets/"+file)
}

// frame is what every template gets.
type frame struct {
	View     view
	Operator fleet.Operator
	// Fleet feeds the navigation and the banner of a freeze.
	Fleet   fleet.Overview
	Section string
	// Server is the public URL, and Path the page's own below it.
	Server, Path string
	// Query is the page's address, and Form what was typed into a refused form.
	Query, Form url.Values
	Token       string
	Notice      string
	Problem     *reason.Reason
	// Live is whether loading the address again gives the same page, and Refusal whether this one answers a form.
	Live, Refusal bool
	// Hawkbit is whether the server serves hawkBit clients.
	Hawkbit bool
}

func (v *visit) render(name string, shown view) error {
	f := frame{
		View: shown, Operator: v.by, Section: v.section, Server: v.public.String(), Path: v.r.URL.EscapedPath(),
		Query: v.query, Form: v.form, Problem: v.problem, Refusal: v.r.Method == http.MethodPost && v.problem != nil, Hawkbit: v.fleet.Hawkbit.IsOn(),
	}
	if v.by.May(fleet.Read) {
		var err error
		// An error page does without the counts, since they may be what failed.
		if f.Fleet, err = v.overview(); err != nil && v.problem == nil {
			return err
		}
		f.Token, f.Notice, f.Live = v.formToken(), v.takeNotice(), name != "error" && !v.isOnce
	}
	var html bytes.Buffer
	if err := v.templates[name].ExecuteTemplate(&html, "layout", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status())
	_, _ = html.WriteTo(v.w) // Nobody is left to tell if the browser has gone.
	return nil
}

// May reports whether the operator has a role.
func (f frame) May(role fleet.Role) bool { return f.Operator.May(role) }

// MayForAll is May for what concerns the whole fleet.
func (f frame) MayForAll(role fleet.Role) bool { return role.Check(f.Operator) == nil }

// Sections are the entries of the navigation that are open to the operator.
func (f frame) Sections() []section {
	return slices.DeleteFunc(sections(), func(s section) bool { return s.Role.Check(f.Operator) != nil })
}

// Questions is the length of the queue.
func (f frame) Questions() (total int) {
	for _, count := range f.Fleet.Queue {
		total += count
	}
	return total
}

// With is the page's own path with some parameters changed, from its first page
// unless they say otherwise. An empty value removes a parameter.
func (f frame) With(pairs ...string) string { return f.At(f.Path, pairs...) }

// At is With for another path that takes the same filters.
func (f frame) At(path string, pairs ...string) string {
	query := maps.Clone(f.Query)
	maps.DeleteFunc(query, func(name string, _ []string) bool { return name == "after" || name == "count" })
	return withQuery(path, query, pairs)
}

// address is a path with parameters, given as names and values in turn.
func address(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// pager links to the first and the next page of a list.
type pager struct{ First, Next string }

// Pager takes the Next of a fleet.Page.
func (f frame) Pager(next string) (links pager) {
	if f.Query.Has("after") {
		links.First = f.With()
	}
	if next != "" {
		links.Next = f.With("after", next)
	}
	return links
}

// submission is the hidden part of a form.
type submission struct{ Token, Do string }

// Do names a form's action.
func (f frame) Do(action string) submission { return submission{f.Token, action} }

// Refused reports whether this page answers a form with this action.
func (f frame) Refused(action string) bool { return f.Form.Get("do") == action }

// control is a button that acts. One with a Warning asks first.
type control struct {
	Do, Label, Warning string
	Primary, Danger    bool
	// Subject tells apart the controls of a list, and is posted with the form.
	Subject string
	// Seen is what the page shows of the subject. It is posted too, so that a stale page changes nothing.
	Seen map[string]string
	// Fallbacks are the bundles that a recall offers.
	Fallbacks []releaseChoice
	// OffersReuse adds a recall's choice to reuse slots.
	OffersReuse bool
	Token       string
}

// Arm lets a control's form pass as this session's.
func (f frame) Arm(c control) control {
	c.Token = f.Token
	return c
}

// ID is unique on a page, and is safe as an element's id whatever the subject.
func (c control) ID() string { return c.Do + "-" + digest.Of([]byte(c.Subject)).Short() }
