package api

import (
	"context"
	"net/http"
	"sync"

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
	service *service.Service
	// process has the figures that need no database.
	process                   *prometheus.Registry
	idle, reports, deliveries prometheus.Counter
	refusals                  *prometheus.CounterVec
	// scrapers has the hashes of the tokens that were good at their last scrape.
	scrapers sync.Map
}

func newMetrics(service *service.Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), loadCollector(service))
	with := promauto.With(registry)
	checkIns := with.NewCounterVec(prometheus.CounterOpts{Name: "pawl_fleet_check_ins_total", Help: "Check-ins at this replica."}, []string{"kind"})
	return &metrics{
		service: service, process: registry,
		idle: checkIns.WithLabelValues("idle"), reports: checkIns.WithLabelValues("report"),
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
	readableMetric     = prometheus.NewDesc("pawl_fleet_database_readable", "1 if this replica could read its database for this scrape.", nil, nil)
	writableMetric     = prometheus.NewDesc("pawl_fleet_database_writable", "1 while this replica can write. Otherwise it gives out no install.", nil, nil)
	frozenMetric       = prometheus.NewDesc("pawl_fleet_frozen", "1 while the fleet issues nothing, after a restore.", nil, nil)
	devicesMetric      = prometheus.NewDesc("pawl_fleet_devices", "Devices of the whole fleet.", []string{"condition"}, nil)
	queueMetric        = prometheus.NewDesc("pawl_fleet_queue_items", "Items in the operators' queue.", []string{"question"}, nil)
	needsMetric        = prometheus.NewDesc("pawl_fleet_needs", "Needs that wait for a person.", []string{"kind"}, nil)
	needMetric         = prometheus.NewDesc("pawl_fleet_need_since_seconds", "When each open need arose, in Unix time.", []string{"id", "kind", "subject"}, nil)
	campaignsMetric    = prometheus.NewDesc("pawl_fleet_campaigns", "Campaigns of the whole fleet.", []string{"state"}, nil)
)

// figures collects what a function gives at each scrape.
type figures func(into chan<- prometheus.Metric)

func (figures) Describe(chan<- *prometheus.Desc)        {}
func (f figures) Collect(into chan<- prometheus.Metric) { f(into) }

func (f figures) gatherer() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(f)
	return registry
}

func gauge(metric *prometheus.Desc, value int, label ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, float64(value), label...)
}

func zeroOrOne(metric *prometheus.Desc, set bool) prometheus.Metric {
	if set {
		return gauge(metric, 1)
	}
	return gauge(metric, 0)
}

func (*metrics) serve(w http.ResponseWriter, r *http.Request, parts ...prometheus.Gatherer) {
	promhttp.HandlerFor(prometheus.Gatherers(parts), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

func loadCollector(service *service.Service) figures {
	return func(into chan<- prometheus.Metric) {
		load := service.Load()
		into <- gauge(waitingMetric, load.Waiting)
		into <- prometheus.MustNewConstMetric(transactionsMetric, prometheus.CounterValue, float64(load.Reads), "read")
		into <- prometheus.MustNewConstMetric(transactionsMetric, prometheus.CounterValue, float64(load.Writes), "write")
	}
}

// outage stands in for the census while the database does not answer.
func (*metrics) outage() prometheus.Gatherer {
	return figures(func(into chan<- prometheus.Metric) {
		into <- zeroOrOne(readableMetric, false)
		into <- zeroOrOne(writableMetric, false)
	}).gatherer()
}

// census reads the figures of the whole fleet.
func (m *metrics) census(ctx context.Context, by fleet.Operator) prometheus.Gatherer {
	overview, err := m.service.Overview(ctx, by)
	return figures(func(into chan<- prometheus.Metric) {
		into <- zeroOrOne(readableMetric, err == nil)
		into <- zeroOrOne(writableMetric, m.service.Load().CanWrite)
		if err != nil {
			return
		}
		into <- zeroOrOne(frozenMetric, overview.Freeze != nil)
		for _, condition := range rollout.Conditions() {
			into <- gauge(devicesMetric, overview.Conditions[condition], string(condition))
		}
		for _, question := range rollout.AllQuestions() {
			into <- gauge(queueMetric, overview.Queue[question], string(question))
		}
		for _, state := range rollout.States() {
			into <- gauge(campaignsMetric, overview.States[state], string(state))
		}
		needs := map[rollout.NeedKind]int{}
		for _, need := range overview.Needs {
			needs[need.Kind]++
			into <- gauge(needMetric, int(need.Since.Unix()), string(need.ID), string(need.Kind), need.Subject)
		}
		for _, kind := range rollout.NeedKinds() {
			into <- gauge(needsMetric, needs[kind], string(kind))
		}
	}).gatherer()
}
