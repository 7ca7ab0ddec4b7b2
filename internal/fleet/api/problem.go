package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const problemType = "application/problem+json"

// Problem is the body of every refusal.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	protocol.Problem
}

func newProblem(status int, why *reason.Reason) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Problem: protocol.Problem{Code: string(why.Code), Detail: why.Text, Next: why.Next}}
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemType }

func (p *Problem) write(w http.ResponseWriter) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "10")
	}
	if p.Code == string(reason.ServerBusy) {
		w.Header().Set("Retry-After", retryAfter)
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = marshal(w, p) // The client has gone.
}

// problemOf keeps the server's own faults for the log, since they may name its files and its database.
func (h *handler) problemOf(err error) *Problem {
	why := reason.Of(err)
	status := fleet.StatusOf(why.Code)
	if errors.Is(err, context.Canceled) {
		return newProblem(http.StatusRequestTimeout, reason.BadRequest.Because("the client gave up"))
	}
	h.metrics.refused(why.Code)
	if status >= http.StatusInternalServerError && why.Code != reason.ServerBusy {
		h.logFault.Do(func() { h.Logger.Error("a request failed", "error", err) })
		why = why.Code.Because("the server cannot answer now; its log says why").Then("try again")
	}
	return newProblem(status, why)
}

// huma has one hook for the errors that it finds by itself, for the whole process.
func init() {
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		var causes []string
		for _, err := range errs {
			if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				causes = append(causes, detail.Location+": "+detail.Message)
			} else if err != nil {
				causes = append(causes, err.Error())
			}
		}
		if len(causes) > 0 {
			message = strings.Join(causes, "; ")
		}
		if status == http.StatusUnprocessableEntity {
			status = http.StatusBadRequest
		}
		return newProblem(status, reason.BadRequest.Because("%s", message))
	}
}

func marshal(w io.Writer, value any) error {
	return json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", jsonType)
	_ = marshal(w, value) // The client has gone.
}
