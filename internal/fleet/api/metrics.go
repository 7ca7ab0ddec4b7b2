package api

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
)

type metrics struct {
	handler                   http.Handler
	idle, reports, deliveries prometheus.Counter
	refusals                  *prometheus.CounterVec
}

func newMetrics(service *service.Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), fleetCollector{service})
	with := promauto.With(registry)
	checkIns := with.NewCounterVec(prometheus.CounterOpts{Name: "pawl_fleet_check_ins_total", Help: "Check-ins at this replica."}, []string{"kind"})
	return &metrics{
		// A census that fails or times out must not hide the process's own figures.
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
		idle:    checkIns.WithLabelValues("idle"), reports: checkIns.WithLabelValues("report"),
		deliveries: with.NewCounter(prometheus.CounterOpts{Name: "pawl_fleet_deliveries_total", Help: "Statements that this replica gave to devices."}),
		refusals:   with.NewCounterVec(prometheus.CounterOpts{Name: "pawl_fleet_refusals_total", Help: "Requests that this replica refused or failed, by reason."}, []string{"code"}),
	}
}

func (m *metrics) checkedIn(reported bool) {
	if reported {
		m.reports.Inc()
	} else {
		m.idle.Inc()
	}
}

func (m *metrics) refused(code reason.Code) { m.refusals.WithLabelValues(string(code)).Inc() }

var (
	waitingMetric      = prometheus.NewDesc("pawl_fleet_waiting_devices", "Long polls that this replica holds.", nil, nil)
	transactionsMetric = prometheus.NewDesc("pawl_fleet_transactions_total", "Database transactions of this replica.", []string{"kind"}, nil)
	frozenMetric       = prometheus.NewDesc("pawl_fleet_frozen", "1 while the fleet issues nothing, after a restore.", nil, nil)
	devicesMetric      = prometheus.NewDesc("pawl_fleet_devices", "Devices of the whole fleet.", []string{"condition"}, nil)
	queueMetric        = prometheus.NewDesc("pawl_fleet_queue_items", "Items in the operators' queue.", []string{"question"}, nil)
	campaignsMetric    = prometheus.NewDesc("pawl_fleet_campaigns", "Campaigns of the whole fleet.", []string{"state"}, nil)
)

// fleetCollector reads the fleet's figures at each scrape.
type fleetCollector struct{ service *service.Service }

func (fleetCollector) Describe(into chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{waitingMetric, transactionsMetric, frozenMetric, devicesMetric, queueMetric, campaignsMetric} {
		into <- metric
	}
}

func (c fleetCollector) Collect(into chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value int, label ...string) {
		into <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, float64(value), label...)
	}
	load := c.service.Load()
	gauge(waitingMetric, load.Waiting)
	into <- prometheus.MustNewConstMetric(transactionsMetric, prometheus.CounterValue, float64(load.Reads), "read")
	into <- prometheus.MustNewConstMetric(transactionsMetric, prometheus.CounterValue, float64(load.Writes), "write")

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	overview, err := c.service.Overview(ctx, fleet.Operator{Role: fleet.Read})
	if err != nil {
		into <- prometheus.NewInvalidMetric(devicesMetric, err)
		return
	}
	frozen := 0
	if overview.Freeze != nil {
		frozen = 1
	}
	gauge(frozenMetric, frozen)
	for _, condition := range rollout.Conditions() {
		gauge(devicesMetric, overview.Conditions[condition], string(condition))
	}
	for _, question := range rollout.AllQuestions() {
		gauge(queueMetric, overview.Queue[question], string(question))
	}
	for _, state := range rollout.States() {
		gauge(campaignsMetric, overview.States[state], string(state))
	}
}
