using real = double;
