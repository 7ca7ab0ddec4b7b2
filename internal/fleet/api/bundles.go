package api

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/service"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

func (r routes) addBundleOperations() {
	s := r.service
	operation(r, "GET bundles", "list-bundles", "Bundles, newest first", queried(s.Bundles.List))
	operation(r, "GET bundles/{name}", "get-bundle", "A bundle, by SHA-256, name or version", named(s.Bundles.Get))
	operation(r, "GET deleted-bundles", "list-deleted-bundles", "Deleted bundles, newest first", queried(s.Bundles.ListDeleted))
	operation(r, "POST bundles/{name}/delete", "delete-bundle", "Free the space of a bundle or a version that nothing needs; its history stays", named(s.Bundles.Delete))
	onNamed(r, "PUT bundles/{name}/notes", "set-bundle-notes", "Replace the release notes of a bundle or a version", s.Bundles.SetNotes)
	onNamed(r, "POST bundles/{name}/recall", "recall-bundle", "Forbid a bundle or a version everywhere, and take its devices back", s.Bundles.Recall)
	operation(r, "POST bundles/{name}/reinstate", "reinstate-bundle", "Let a recalled bundle or version run again", named(s.Bundles.Reinstate))
	operation(r, "POST remote-bundles", "register-bundle", "Name a bundle that a CDN or a bucket serves", posted(s.Bundles.Register))
	r.stream(http.MethodPost, "bundles", "upload-bundle", "Upload a RAUC bundle, whose manifest is read; safe to repeat",
		shape{takes: bytesType, gives: jsonType, givesType: reflect.TypeFor[fleet.Bundle](), query: []string{"name", "version", "compatible", "sha256", "manifest_hash", "notes"}}, r.upload)
	r.stream(http.MethodGet, "bundles/{name}/content", "download-bundle", "A bundle's bytes, with Range", shape{gives: bytesType}, r.download)
}

func (h *handler) upload(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	if err := h.service.Bundles.CheckSize(r.ContentLength); err != nil {
		return err
	}
	query := r.URL.Query()
	bundle, err := h.service.Bundles.Upload(r.Context(), by, fleet.BundleInfo{
		Name: query.Get("name"), Version: query.Get("version"), Compatible: query.Get("compatible"), Notes: query.Get("notes"),
		SHA256: digest.SHA256(query.Get("sha256")), ManifestHash: digest.SHA256(query.Get("manifest_hash")),
	}, r.Body)
	if err == nil {
		writeJSON(w, bundle)
	}
	return err
}

func (h *handler) download(w http.ResponseWriter, r *http.Request, by fleet.Operator) error {
	if by.ReviewOnly {
		return reason.FleetFrozen.Because("the fleet is frozen, and token %s is from before the restore: a review needs no bundle's content", by.Name)
	}
	leave, admitted := h.admission.enterWithBundle(watch)
	if !admitted {
		h.turnAway(w)
		return nil
	}
	defer leave()
	content, bundle, err := h.service.Bundles.Content(r.Context(), by, r.PathValue("name"))
	if err == nil {
		serveBundle(w, r, content, bundle.SHA256)
	}
	return err
}

// serveOrLink sends a download on to the bucket. The device keeps asking here, so each try has a new link and the same source.
// A piece of a stream is always served here: RAUC would log a link, and could not renew it.
func (h *handler) serveOrLink(w http.ResponseWriter, r *http.Request, content io.ReadSeekCloser, sum digest.SHA256) {
	if remote, isRemote := content.(service.RemoteCopy); isRemote && r.Method == http.MethodGet && classOfFetch(r) == download {
		if link := remote.Link(); link != nil && h.canFollow(r, link) {
			_ = content.Close() // It has asked for nothing.
			w.Header().Set("Location", link.String())
			w.WriteHeader(http.StatusTemporaryRedirect)
			return
		}
	}
	serveBundle(w, r, content, sum)
}

// canFollow rules out the links that are sure to fail: an agent never leaves HTTPS, and its loopback is not the server's.
func (h *handler) canFollow(r *http.Request, link *url.URL) bool {
	isSecure := r.TLS != nil || strings.HasPrefix(h.PublicURL, "https:") || r.Header.Get("X-Forwarded-Proto") == "https"
	if isSecure && link.Scheme != "https" {
		return false
	}
	return !httpclient.IsLoopback(link) || httpclient.IsLoopback(&url.URL{Host: r.Host})
}

func serveBundle(w http.ResponseWriter, r *http.Request, content io.ReadSeekCloser, sum digest.SHA256) {
	defer content.Close()
	if remote, isRemote := content.(service.RemoteCopy); isRemote {
		var first, last int64
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil {
			remote.ExpectEnd(last + 1)
		}
	}
	w.Header().Set("Content-Type", bytesType)
	w.Header().Set("Etag", `"`+string(sum)+`"`)
	http.ServeContent(w, r, "", time.Time{}, content)
}
