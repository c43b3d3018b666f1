package stub

import (
	"context"
	"net/http"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	ratelimit "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

var errReset = status.Error(codes.Unavailable, "the stub is set to fail")

type authServer struct {
	auth.UnimplementedAuthorizationServer
	u *Upstreams
}

// Check records the request that is being checked, as an HTTP auth server would get it.
func (s authServer) Check(ctx context.Context, check *auth.CheckRequest) (*auth.CheckResponse, error) {
	request := check.GetAttributes().GetRequest().GetHttp()
	call := labreport.Call{Method: request.GetMethod(), Path: request.GetPath(), Headers: labreport.Headers{}, Body: request.GetBody() + string(request.GetRawBody())}
	for name, value := range request.GetHeaders() {
		call.Headers[name] = []string{value}
	}
	for _, header := range request.GetHeaderMap().GetHeaders() {
		call.Headers[header.GetKey()] = append(call.Headers[header.GetKey()], string(header.GetRawValue()))
	}
	response := s.u.receive(ctx, call)
	var headers []*core.HeaderValueOption
	seen := map[string]bool{}
	for _, line := range suite.Lines(response.Headers) {
		headers = append(headers, &core.HeaderValueOption{Header: &core.HeaderValue{Key: line.Name, Value: line.Value}, Append: wrapperspb.Bool(seen[line.Name])})
		seen[line.Name] = true
	}
	switch {
	case response.Reset:
		return nil, errReset
	case response.Status == http.StatusOK:
		return &auth.CheckResponse{
			Status:       status.New(codes.OK, "").Proto(),
			HttpResponse: &auth.CheckResponse_OkResponse{OkResponse: &auth.OkHttpResponse{Headers: headers}},
		}, nil
	}
	return &auth.CheckResponse{
		Status: status.New(codes.PermissionDenied, "").Proto(),
		HttpResponse: &auth.CheckResponse_DeniedResponse{DeniedResponse: &auth.DeniedHttpResponse{
			Status: &envoytype.HttpStatus{Code: envoytype.StatusCode(response.Status)}, Headers: headers, Body: response.Body,
		}},
	}, nil
}

type rateLimitServer struct {
	ratelimit.UnimplementedRateLimitServiceServer
	u *Upstreams
}

// ShouldRateLimit records the domain as the path.
func (s rateLimitServer) ShouldRateLimit(ctx context.Context, request *ratelimit.RateLimitRequest) (*ratelimit.RateLimitResponse, error) {
	call := labreport.Call{Method: "ShouldRateLimit", Path: request.GetDomain()}
	for _, descriptor := range request.GetDescriptors() {
		var entries []string
		for _, entry := range descriptor.GetEntries() {
			entries = append(entries, entry.GetKey()+"="+entry.GetValue())
		}
		call.Descriptors = append(call.Descriptors, strings.Join(entries, ","))
	}
	response := s.u.receive(ctx, call)
	verdict := &ratelimit.RateLimitResponse{OverallCode: ratelimit.RateLimitResponse_OK, RawBody: []byte(response.Body)}
	for _, line := range suite.Lines(response.Headers) {
		verdict.ResponseHeadersToAdd = append(verdict.ResponseHeadersToAdd, &core.HeaderValue{Key: line.Name, Value: line.Value})
	}
	switch {
	case response.Status == http.StatusTooManyRequests:
		verdict.OverallCode = ratelimit.RateLimitResponse_OVER_LIMIT
	case response.Reset || response.Status != http.StatusOK:
		return nil, errReset
	}
	return verdict, nil
}
