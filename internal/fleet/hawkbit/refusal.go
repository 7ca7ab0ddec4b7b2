package hawkbit

import (
	"errors"
	"net/http"

	"pawl/internal/wire/reason"
)

// refusal is an error with hawkBit's status and code for it.
type refusal struct {
	status int
	code   string
	text   string
}

func (r refusal) Error() string { return r.text }

func notReadable(text string) refusal {
	return refusal{http.StatusBadRequest, "hawkbit.server.error.rest.body.notReadable", text}
}

// unfit refuses a method or a media type, for which hawkBit has a status and no code.
func unfit(status int, text string) refusal {
	return refusal{status, ownCode(reason.BadRequest), text}
}

func ownCode(code reason.Code) string { return "pawl." + string(code) }

// errorBody is hawkBit's ExceptionInfo.
type errorBody struct {
	ErrorCode      string `json:"errorCode"`
	ExceptionClass string `json:"exceptionClass"`
	Message        string `json:"message"`
}

func (h *handler) refuse(w http.ResponseWriter, err error) {
	why, isOwn := errors.AsType[refusal](err)
	if !isOwn {
		why.status, why.text = h.host.Explain(err)
		switch code := reason.Of(err).Code; code {
		case reason.NotFound:
			why.code = "hawkbit.server.error.repo.entityNotFound"
		case reason.BadRequest:
			why.code = "hawkbit.server.error.repo.constraintViolation"
		case reason.Forbidden:
			why.code = "hawkbit.server.error.insufficientPermission"
		case reason.BadField:
			why.code = "hawkbit.server.error.repo.invalidTargetAttributes"
		case reason.TooLarge:
			why.status, why.code = http.StatusTooManyRequests, "hawkbit.server.error.quota.tooManyEntries"
		case reason.WrongState: // A client would repeat a request that gets 409.
			why.status, why.code = http.StatusMethodNotAllowed, "hawkbit.server.error.action.notCancelable"
		default:
			why.code = ownCode(code)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(why.status)
	write(w, errorBody{ErrorCode: why.code, ExceptionClass: "pawl", Message: why.text})
}
