package api

import (
	"context"

	"pawl/internal/fleet"
)

func (r routes) addTimelineOperations() {
	s := r.service
	operation(r, "GET devices/{id}/timeline", "device-timeline", "What has happened to a device, newest first", func(ctx context.Context, by fleet.Operator, in *struct {
		OfDevice
		fleet.Paging
	}) (fleet.Page[fleet.Event], error) {
		return s.Devices.Timeline(ctx, by, in.ID, in.Paging)
	})
	operation(r, "GET devices/{id}/log", "device-log", "A device's own reasons and the output of what failed, newest first", func(ctx context.Context, by fleet.Operator, in *struct {
		OfDevice
		fleet.Paging
	}) (fleet.LogPage, error) {
		return s.Devices.Log(ctx, by, in.ID, in.Paging)
	})
}
