package hawkbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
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
	body, err := readBody[feedbackBody](h, w, r)
	if err = cmp.Or(err, idErr); err != nil {
		return err
	}
	feedback, err := body.meaning()
	if err != nil {
		return err
	}
	return take(r.Context(), r.from, id, feedback)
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
	body, err := readBody[configData](h, w, r)
	if err != nil {
		return err
	}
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

// readBody reads nothing from a stranger. It passes over fields that it does not know, as hawkBit does.
func readBody[Body any](h *handler, w http.ResponseWriter, r request) (body Body, err error) {
	if err := h.service.Authenticate(r.Context(), r.from); err != nil {
		return body, err
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); !strings.HasSuffix(kind, "json") {
		return body, unfit(http.StatusUnsupportedMediaType, "the body must be application/json")
	}
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refusal{http.StatusRequestEntityTooLarge, ownCode(reason.TooLarge), "the body is over the limit of 1 MiB"}
	}
	if err = cmp.Or(err, json.Unmarshal(content, &body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))); err != nil {
		return body, notReadable(reason.Clip("the body cannot be read: "+err.Error(), reason.MaxTextBytes))
	}
	return body, nil
}
