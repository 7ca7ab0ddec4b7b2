package console

import (
	"io"
	"maps"
	"net/http"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/limit"
	"pawl/internal/wire/reason"
)

// carriedField brings a previewed list back.
const carriedField = "carried"

// withSmallSignIn bounds the forms that anybody can send, so that they need no room.
func withSmallSignIn(next http.Handler) http.Handler {
	small := http.MaxBytesHandler(next, limit.SmallBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sign-in" || r.URL.Path == "/sign-out" {
			small.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// admitForm waits for room, and reads a page's form up to its file. Unless it fails, leave must follow the action.
func (v *visit) admitForm(p page) (leave func(), err error) {
	room, size := limit.Operators, limit.SizeOf(v.r, maxFormBytes)
	hasFile := strings.HasPrefix(strings.ToLower(v.r.Header.Get("Content-Type")), "multipart/")
	switch takesList := p.pattern == importPath || p.pattern == adoptPath; {
	case !v.by.May(fleet.Operate):
	case takesList && !hasFile: // It brings a list back compressed, so its size says nothing.
		room, size, v.formLimit = limit.Lists, devicelist.MaxBytes, maxImportFormBytes
	case takesList, p.pattern == "/queue/assumptions" && hasFile:
		room, size = limit.Lists, limit.SizeOf(v.r, devicelist.MaxBytes)
	}
	if leave, err = room.Enter(v.w, v.r, v.by.Name, size); err != nil {
		return nil, err
	}
	if err := v.readBoundedForm(); err != nil {
		leave()
		return nil, err
	}
	if hasFile {
		v.form.Del(carriedField) // No room was taken for it.
	}
	if p.pattern == "/bundles" { // An upload may take hours, and goes to the disk.
		leave()
		return func() {}, nil
	}
	return leave, nil
}

func (v *visit) readBoundedForm() error {
	// The limit takes in the headers of a form's parts, and is lifted for its file, which has its own.
	whole := v.r.Body
	body := &struct{ io.ReadCloser }{http.MaxBytesReader(v.w, whole, int64(v.formLimit))}
	v.r.Body = body
	if err := v.readForm(); err != nil {
		return err
	}
	body.ReadCloser = whole
	typed := maps.Clone(v.form)
	delete(typed, carriedField)
	return limit.CheckValues(typed)
}

// short is for a long text in a list's row, such as a selector with a thousand ids.
func short(text string) string { return reason.Clip(text, 300) }
