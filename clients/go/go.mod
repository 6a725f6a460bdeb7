module recalld.example/recalld

go 1.24
