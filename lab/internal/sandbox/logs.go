package sandbox

import (
	"strings"

	accesslog "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	file "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/file/v3"
	stream "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stream/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// The lab's own lines in the access log start with a mark, and hold these fields.
const (
	requestMark    = "\x1erequest"
	connectionMark = "\x1econnection"
	logFields      = "\x1f%DOWNSTREAM_DIRECT_REMOTE_PORT%\x1f%RESPONSE_CODE_DETAILS%\x1f%CONNECTION_TERMINATION_DETAILS%\x1f%DOWNSTREAM_TRANSPORT_FAILURE_REASON%" +
		"\x1f%ROUTE_NAME%\x1f%UPSTREAM_CLUSTER_RAW%\x1f%UPSTREAM_HOST%\n"
)

// Event is the end of a request or of a connection, as Envoy logs it.
type Event struct {
	Connection                bool
	ClientPort, Reason, Route string
	// Cluster is "" unless a connection to it was tried.
	Cluster string
}

// ReadLog splits whole lines of the access log into the lab's events and the lines of the config's own loggers.
func ReadLog(text string) (events []Event, others []string) {
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		// A logger's format need not end with a line break.
		other, own, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x1e")
		if other != "" {
			others = append(others, other)
		}
		fields := strings.Split(own, "\x1f")
		if len(fields) != strings.Count(logFields, "\x1f")+1 {
			continue
		}
		event := Event{
			Connection: "\x1e"+fields[0] == connectionMark, ClientPort: fields[1],
			Reason: strings.TrimSpace(strings.Join(fields[2:5], " ")), Route: fields[5],
		}
		if fields[7] != "" {
			event.Cluster = fields[6]
		}
		events = append(events, event)
	}
	return events, others
}

// replaceLogger sends the config's own logs to the lab's file. One file keeps them in order with the lab's lines.
func (r *rewriter) replaceLogger(config proto.Message) proto.Message {
	var format *core.SubstitutionFormatString
	switch logger := config.(type) {
	case *file.FileAccessLog:
		if logger.GetPath() != "" {
			logger.Path = r.AccessLog
		}
		return logger
	case *stream.StdoutAccessLog:
		format = logger.GetLogFormat()
	case *stream.StderrAccessLog:
		format = logger.GetLogFormat()
	default:
		return config
	}
	if format == nil {
		return &file.FileAccessLog{Path: r.AccessLog}
	}
	return &file.FileAccessLog{Path: r.AccessLog, AccessLogFormat: &file.FileAccessLog_LogFormat{LogFormat: format}}
}

// observe makes each HTTP connection manager log why it answered as it did.
func (r *rewriter) observe(message proto.Message) {
	if manager, ok := message.(*hcm.HttpConnectionManager); ok {
		manager.AccessLog = append(manager.AccessLog, r.logger(requestMark))
	}
}

func (r *rewriter) logger(mark string) *accesslog.AccessLog {
	return &accesslog.AccessLog{Name: "meshpatch-lab", ConfigType: &accesslog.AccessLog_TypedConfig{TypedConfig: proxyconfig.Pack(&file.FileAccessLog{
		Path: r.AccessLog,
		AccessLogFormat: &file.FileAccessLog_LogFormat{LogFormat: &core.SubstitutionFormatString{
			OmitEmptyValues: true, Format: &core.SubstitutionFormatString_TextFormatSource{TextFormatSource: inline([]byte(mark + logFields))},
		}},
	})}}
}
