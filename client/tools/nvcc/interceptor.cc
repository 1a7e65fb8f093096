// make_nvcc_interceptor is in client/traced/interceptor.cc.
