package hawkbit

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/rollout"
)

// firstPause is how soon a new client polls again, by when it has sent its attributes.
const firstPause = 10 * time.Second

type link struct {
	Href string `json:"href"`
}

type base struct {
	Config struct {
		Polling struct {
			Sleep string `json:"sleep"`
		} `json:"polling"`
	} `json:"config"`
	Links struct {
		Deployment link `json:"deploymentBase,omitzero"`
		Cancel     link `json:"cancelAction,omitzero"`
		ConfigData link `json:"configData,omitzero"`
	} `json:"_links,omitzero"`
}

type deploymentBase struct {
	ID         string     `json:"id"`
	Deployment deployment `json:"deployment"`
}

type deployment struct {
	Download string  `json:"download"`
	Update   string  `json:"update"`
	Chunks   []chunk `json:"chunks"`
}

type chunk struct {
	Part      string     `json:"part"`
	Version   string     `json:"version"`
	Name      string     `json:"name"`
	Artifacts []artifact `json:"artifacts"`
}

type artifact struct {
	Filename string          `json:"filename"`
	Hashes   hashes          `json:"hashes"`
	Size     int64           `json:"size"`
	Links    map[string]link `json:"_links"`
}

type hashes struct {
	SHA1   string `json:"sha1"`
	MD5    string `json:"md5,omitempty"`
	SHA256 string `json:"sha256"`
}

type cancel struct {
	ID     string `json:"id"`
	Action struct {
		StopID string `json:"stopId"`
	} `json:"cancelAction"`
}

func (h *handler) poll(w http.ResponseWriter, r request) error {
	if err := h.checked(r, checkAccept(r)); err != nil {
		return err
	}
	poll, err := h.service.Poll(r.Context(), r.from)
	if err != nil {
		return err
	}
	var reply base
	pause := h.Poll
	if poll.IsNew {
		pause = min(pause, firstPause)
	}
	reply.Config.Polling.Sleep = time.Time{}.Add(pause).Format(time.TimeOnly)
	if poll.Offer != 0 {
		reply.Links.Deployment = h.link(r, "deploymentBase/%d", poll.Offer)
	}
	if poll.Cancel != 0 {
		reply.Links.Cancel = h.link(r, "cancelAction/%d", poll.Cancel)
	}
	if poll.WantsAttributes {
		reply.Links.ConfigData = h.link(r, "configData")
	}
	answer(w, r, reply)
	return nil
}

func (h *handler) deployment(w http.ResponseWriter, r request) error {
	id, err := r.action()
	if err := h.checked(r, cmp.Or(err, checkAccept(r))); err != nil {
		return err
	}
	bundle, err := h.service.Deployment(r.Context(), r.from, id)
	if err != nil {
		return err
	}
	only := chunk{
		Part: "os", Version: cmp.Or(bundle.Version, bundle.SHA256.Short()), Name: cmp.Or(bundle.Compatible, bundle.Name, "bundle"),
		Artifacts: []artifact{h.artifactOf(r, id, bundle)},
	}
	answer(w, r, deploymentBase{ID: strconv.FormatInt(id, 10), Deployment: deployment{Download: "forced", Update: "forced", Chunks: []chunk{only}}})
	return nil
}

// artifacts lists those of a software module, whose number is the action's.
func (h *handler) artifacts(w http.ResponseWriter, r request) error {
	id, err := r.action()
	if err := h.checked(r, cmp.Or(err, checkAccept(r))); err != nil {
		return err
	}
	bundle, err := h.service.Artifact(r.Context(), r.from, id)
	if err == nil {
		answer(w, r, []artifact{h.artifactOf(r, id, bundle)})
	}
	return err
}

func (h *handler) artifactOf(r request, action int64, bundle rollout.Bundle) artifact {
	file, suffix := h.link(r, "softwaremodules/%d/artifacts/%s", action, fileName(bundle)), "-http"
	if strings.HasPrefix(file.Href, "https:") {
		suffix = ""
	}
	links := map[string]link{"download" + suffix: file}
	if bundle.MD5 != "" {
		links["md5sum"+suffix] = link{file.Href + md5Suffix}
	}
	return artifact{Filename: fileName(bundle), Hashes: hashes{bundle.SHA1, bundle.MD5, string(bundle.SHA256)}, Size: bundle.Size, Links: links}
}

func (h *handler) cancel(w http.ResponseWriter, r request) error {
	id, err := r.action()
	if err := h.checked(r, cmp.Or(err, checkAccept(r))); err != nil {
		return err
	}
	if err := h.service.FetchCancel(r.Context(), r.from, id); err != nil {
		return err
	}
	reply := cancel{ID: strconv.FormatInt(id, 10)}
	reply.Action.StopID = reply.ID
	answer(w, r, reply)
	return nil
}

func (h *handler) link(r request, format string, args ...any) link {
	origin := "http://" + r.Host
	if r.secure {
		origin = "https://" + r.Host
	}
	return link{cmp.Or(h.Origin, origin) + "/" + r.PathValue("tenant") + root + url.PathEscape(string(r.from.ID)) + "/" + fmt.Sprintf(format, args...)}
}

func checkAccept(r request) error {
	if accept := r.Header.Get("Accept"); accept != "" && !strings.Contains(accept, "json") && !strings.Contains(accept, "/*") {
		return unfit(http.StatusNotAcceptable, "this server answers only with JSON")
	}
	return nil
}

func answer(w http.ResponseWriter, r request, reply any) {
	kind := "application/hal+json"
	if accept := r.Header.Get("Accept"); strings.Contains(accept, "application/json") && !strings.Contains(accept, kind) {
		kind = "application/json"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Cache-Control", "no-store")
	write(w, reply)
}

func write(w io.Writer, value any) {
	_ = json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // The client has gone.
}
