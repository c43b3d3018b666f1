package stub

import (
	"errors"
	"io"
	"net/http"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

type processor struct {
	extproc.UnimplementedExternalProcessorServer
	u *Upstreams
}

// Process records a stream as one call, and gives the stub's response to its first message. It lets all later ones continue.
func (p processor) Process(stream extproc.ExternalProcessor_ProcessServer) error {
	for first := true; ; first = false {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response := suite.Response{Status: http.StatusOK}
		if first {
			response = p.u.receive(stream.Context(), processingCall(request))
		}
		if response.Reset {
			return errReset
		}
		if request.GetObservabilityMode() {
			continue
		}
		if err := stream.Send(processingResponse(request, response)); err != nil {
			return err
		}
	}
}

func processingCall(request *extproc.ProcessingRequest) labreport.Call {
	call := labreport.Call{Headers: labreport.Headers{}}
	for _, header := range request.GetRequestHeaders().GetHeaders().GetHeaders() {
		value := header.GetValue() + string(header.GetRawValue())
		switch header.GetKey() {
		case ":method":
			call.Method = value
		case ":path":
			call.Path = value
		default:
			call.Headers[header.GetKey()] = append(call.Headers[header.GetKey()], value)
		}
	}
	return call
}

func processingResponse(request *extproc.ProcessingRequest, response suite.Response) *extproc.ProcessingResponse {
	mutation := &extproc.HeaderMutation{}
	for _, line := range suite.Lines(response.Headers) {
		header := &core.HeaderValue{Key: line.Name, RawValue: []byte(line.Value)}
		mutation.SetHeaders = append(mutation.SetHeaders, &core.HeaderValueOption{Header: header})
	}
	headers := &extproc.HeadersResponse{Response: &extproc.CommonResponse{HeaderMutation: mutation}}
	answer := &extproc.ProcessingResponse{}
	switch {
	case response.Status != http.StatusOK:
		answer.Response = &extproc.ProcessingResponse_ImmediateResponse{ImmediateResponse: &extproc.ImmediateResponse{
			Status: &envoytype.HttpStatus{Code: envoytype.StatusCode(response.Status)}, Headers: mutation, Body: []byte(response.Body),
		}}
	case request.GetRequestHeaders() != nil:
		answer.Response = &extproc.ProcessingResponse_RequestHeaders{RequestHeaders: headers}
	case request.GetResponseHeaders() != nil:
		answer.Response = &extproc.ProcessingResponse_ResponseHeaders{ResponseHeaders: headers}
	case request.GetRequestBody() != nil:
		answer.Response = &extproc.ProcessingResponse_RequestBody{RequestBody: &extproc.BodyResponse{}}
	case request.GetResponseBody() != nil:
		answer.Response = &extproc.ProcessingResponse_ResponseBody{ResponseBody: &extproc.BodyResponse{}}
	case request.GetRequestTrailers() != nil:
		answer.Response = &extproc.ProcessingResponse_RequestTrailers{RequestTrailers: &extproc.TrailersResponse{}}
	default:
		answer.Response = &extproc.ProcessingResponse_ResponseTrailers{ResponseTrailers: &extproc.TrailersResponse{}}
	}
	return answer
}
