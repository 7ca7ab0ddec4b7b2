package hawkbit

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

const md5Suffix = ".MD5SUM"

func fileName(bundle rollout.Bundle) string { return bundle.SHA256.Short() + ".raucb" }

// download gives out no last byte until the database says that the client may have it. So a cancel
// that comes before is certain, and an action that the client may have installed is never offered again.
func (h *handler) download(w http.ResponseWriter, r request) error {
	id, err := r.action()
	if err := h.checked(r, err); err != nil {
		return err
	}
	bundle, err := h.service.Artifact(r.Context(), r.from, id)
	switch file := r.PathValue("file"); {
	case err != nil:
		return err
	case file == fileName(bundle)+md5Suffix && bundle.MD5 != "":
		w.Header().Set("Content-Type", "text/plain")
		_, _ = fmt.Fprintf(w, "%s  %s", bundle.MD5, fileName(bundle)) // The client has gone.
		return nil
	case file != fileName(bundle):
		return reason.NotFound.Because("action %d has no such file", id)
	}
	release := func() error { return h.service.Release(r.Context(), r.from, id) }
	// A client that resumes at the end takes the 416 for a finished download.
	if hasAll := r.Header.Get("Range") == fmt.Sprintf("bytes=%d-", bundle.Size); hasAll || bundle.URL != "" {
		if err := release(); err != nil {
			return err
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	if bundle.URL != "" {
		http.Redirect(w, r.Request, bundle.URL, http.StatusFound)
		return nil
	}
	content, err := h.service.Open(r.Context(), bundle)
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", "attachment;filename="+fileName(bundle))
	w.Header().Set("Etag", `"`+bundle.SHA1+`"`)
	http.ServeContent(w, r.Request, "", time.Time{}, &guarded{ReadSeeker: content, size: bundle.Size, release: release})
	return nil
}

// guarded calls release before a read that has the last byte. If that fails, the answer breaks off.
type guarded struct {
	io.ReadSeeker
	at, size int64
	release  func() error
}

func (g *guarded) Seek(offset int64, whence int) (at int64, err error) {
	g.at, err = g.ReadSeeker.Seek(offset, whence)
	return g.at, err
}

func (g *guarded) Read(into []byte) (int, error) {
	n, err := g.ReadSeeker.Read(into)
	if g.at += int64(n); n > 0 && g.at == g.size {
		if err := g.release(); err != nil {
			return 0, err
		}
	}
	return n, err
}
