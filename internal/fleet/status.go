package fleet

import (
	"net/http"

	"pawl/internal/wire/reason"
)

// StatusOf is the HTTP status of a refusal with this code.
func StatusOf(code reason.Code) int {
	switch code {
	case reason.BadRequest, reason.BadDeviceList, reason.BadReport, reason.BadField, reason.BadTrust:
		return http.StatusBadRequest
	case reason.Unauthenticated, reason.NotEnrolled, reason.PassExpired:
		return http.StatusUnauthorized
	case reason.Forbidden, reason.EnrolmentPending, reason.DeviceRevoked:
		return http.StatusForbidden
	case reason.NotFound:
		return http.StatusNotFound
	case reason.WrongState, reason.NameTaken, reason.FleetFrozen, reason.StoppedMidway, reason.Stale, reason.BundleRecalled, reason.BundleDeleted, reason.UnknownBoard:
		return http.StatusConflict
	case reason.ActionClosed:
		return http.StatusGone
	case reason.BundleRefused, reason.BundleUnchecked:
		return http.StatusUnprocessableEntity
	case reason.WebhookFailed, reason.ProviderFailed:
		return http.StatusFailedDependency
	case reason.TooLarge:
		return http.StatusRequestEntityTooLarge
	case reason.TooManyAttempts:
		return http.StatusTooManyRequests
	case reason.BadDatabase, reason.BucketUnusable, reason.ServerBusy:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
