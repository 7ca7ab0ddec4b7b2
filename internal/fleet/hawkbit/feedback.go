package hawkbit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/limit"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

type feedbackBody struct {
	Status struct {
		Execution string `json:"execution"`
		Result    struct {
			Finished string `json:"finished"`
		} `json:"result"`
		Details []string `json:"details"`
	} `json:"status"`
}

type configData struct {
	Mode string `json:"mode"`
	// Data has strings, though hawkBit takes a number or a boolean for one.
	Data map[string]jsontext.Value `json:"data"`
}

func (h *handler) feedback(w http.ResponseWriter, r request) error {
	return h.takeFeedback(w, r, h.service.Feedback)
}

func (h *handler) cancelFeedback(w http.ResponseWriter, r request) error {
	err := h.takeFeedback(w, r, h.service.CancelFeedback)
	if reason.Is(err, reason.ActionClosed) { // hawkBit has no 410 on this route.
		return reason.WrongState.Because("%v", err)
	}
	return err
}

func (h *handler) takeFeedback(w http.ResponseWriter, r request, take func(context.Context, service.Controller, int64, rollout.Feedback) error) error {
	id, idErr := r.action()
	return withBody(h, w, r, func(body feedbackBody) error {
		feedback, err := body.meaning()
		if err = cmp.Or(idErr, err); err != nil {
			return err
		}
		return take(r.Context(), r.from, id, feedback)
	})
}

// meaning also reads the details: they alone tell a client's download from its install.
func (b feedbackBody) meaning() (rollout.Feedback, error) {
	feedback := rollout.Feedback{Text: strings.TrimSpace(visible.Line(reason.Clip(strings.Join(b.Status.Details, " "), reason.MaxTextBytes)))}
	execution, finished, text := strings.ToLower(b.Status.Execution), strings.ToLower(b.Status.Result.Finished), strings.ToLower(feedback.Text)
	if !slices.Contains([]string{"none", "success", "failure"}, finished) {
		return feedback, notReadable("status.result.finished must be none, success or failure")
	}
	switch execution {
	case "closed":
		if feedback.Kind = rollout.FeedbackSucceeded; finished == "failure" {
			feedback.Kind = rollout.FeedbackFailed
		}
		if finished == "failure" && strings.HasPrefix(text, "download failed") {
			feedback.Kind = rollout.FeedbackDownloadFailed
		}
	case "proceeding", "resumed":
		feedback.Kind, feedback.IsFault = rollout.FeedbackInstalling, strings.HasPrefix(text, "lasterror")
		if strings.HasPrefix(text, "download") || strings.HasPrefix(text, "file checksum") {
			feedback.Kind = rollout.FeedbackDownloading
		}
	case "download", "downloaded":
		feedback.Kind = rollout.FeedbackDownloading
	case "canceled":
		feedback.Kind = rollout.FeedbackCancelled
	case "rejected":
		feedback.Kind = rollout.FeedbackRejected
	case "scheduled":
	default:
		return feedback, notReadable("status.execution must be closed, proceeding, canceled, scheduled, rejected, resumed, download or downloaded")
	}
	return feedback, nil
}

func (h *handler) configData(w http.ResponseWriter, r request) error {
	return withBody(h, w, r, func(body configData) error { return h.setAttributes(r, body) })
}

func (h *handler) setAttributes(r request, body configData) error {
	mode := cmp.Or(rollout.AttributeMode(strings.ToLower(body.Mode)), rollout.MergeAttributes)
	if !slices.Contains([]rollout.AttributeMode{rollout.MergeAttributes, rollout.ReplaceAttributes, rollout.RemoveAttributes}, mode) || len(body.Data) == 0 {
		return notReadable("the body needs data with an attribute, and its mode must be merge, replace or remove")
	}
	attributes := map[string]string{}
	for name, value := range body.Data {
		text := string(value)
		switch value.Kind() {
		case '{', '[':
			return notReadable(fmt.Sprintf("the attribute %q must be text", reason.Clip(name, 60)))
		case '"', 'n':
			_ = json.Unmarshal(value, &text, jsontext.AllowInvalidUTF8(true)) // It is a string or null.
		default:
		}
		attributes[name] = text
	}
	return h.service.SetAttributes(r.Context(), r.from, mode, attributes)
}

// withBody reads nothing from a stranger. It passes over fields that it does not know, as hawkBit does.
func withBody[Body any](h *handler, w http.ResponseWriter, r request, use func(Body) error) error {
	if err := h.service.Authenticate(r.Context(), r.from); err != nil {
		return err
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); !strings.HasSuffix(kind, "json") {
		return unfit(http.StatusUnsupportedMediaType, "the body must be application/json")
	}
	var content bytes.Buffer
	leave, err := limit.Devices.Read(w, r.Request, string(r.from.ID), limit.Hawkbit, &content)
	if reason.Is(err, reason.TooLarge) {
		return refusal{http.StatusRequestEntityTooLarge, ownCode(reason.TooLarge), err.Error()}
	} else if err != nil {
		return err
	}
	defer leave()
	var body Body
	if err := json.Unmarshal(content.Bytes(), &body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return notReadable(reason.Clip("the body cannot be read: "+err.Error(), reason.MaxTextBytes))
	}
	return use(body)
}
